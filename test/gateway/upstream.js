import { existsSync } from 'node:fs'
import { readdir, readFile } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import { manifestsIn } from '../../infra/sandbox/kubectl.ts'
import { routing } from '../../lib/controllers/nginx-gateway/routing.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { sharedCluster } from '../support/cluster.js'
import { CONTROLLER, keyPair, tlsSecret } from './manifests.js'
import { gatewayWorld, summary } from './setup.js'

const UPSTREAM = fileURLToPath(new URL('../../../shared/upstream', import.meta.url))
const SUITE = `${UPSTREAM}/gateway-conformance`

export const INFRA = 'gateway-conformance-infra'
export const WEB = 'gateway-conformance-web-backend'

export const skip = !existsSync(SUITE) && "the Gateway API's conformance manifests are not in ../shared/upstream"

export const manifestNames = async () => (await readdir(SUITE)).map((file) => file.replace(/\.yaml$/, ''))

async function read(name) {
  const yaml = await readFile(`${SUITE}/${name}.yaml`, 'utf8')
  return manifestsIn(
    yaml.replaceAll('{GATEWAY_CLASS_NAME}', 'nginx').replaceAll('{GATEWAY_CONTROLLER_NAME}', CONTROLLER),
  )
}

/** A world on the official CRDs, with the suite's base resources and the certificates that its harness would make. */
export async function conformanceWorld(t) {
  const cluster = await sharedCluster()
  const { kubectl } = cluster
  const settings = { crds: { gatewayApi: false, nginxProxy: false } }
  // The installation has a GatewayClass, so the CRDs go in first, once the API server is up.
  await cluster.prepareFor([{ routing, installation: () => ({ objects: [], clusterRules: [] }) }])
  for (const file of (await readdir(`${UPSTREAM}/crds`)).filter((name) => name.startsWith('gateway.')))
    await kubectl.apply(await readFile(`${UPSTREAM}/crds/${file}`, 'utf8'))

  const context = await gatewayWorld(t, { settings, services: [] })
  const { world } = context
  const pair = await keyPair('example.org')
  const base = (await read('base')).filter(({ kind }) => kind !== 'Deployment')
  await world.apply(
    ...base,
    tlsSecret(`${INFRA}/tls-validity-checks-certificate`, pair),
    tlsSecret(`${WEB}/certificate`, pair),
  )

  const status = (name) => context.status(`${INFRA}/${name}`)
  return {
    ...{ world, status, isSilent: context.isSilent },
    /** Applies one manifest for the length of a test. */
    async given(t, name) {
      const objects = await world.apply(...(await read(name)))
      t.teardown(async () => {
        for (const object of objects)
          await kubectl.delete(
            await kubectl.kindOf(object),
            `${object.metadata.namespace ?? ''}/${object.metadata.name}`,
          )
      })
      return objects
    },
    ask: (path, { through = 'same-namespace', ...options } = {}) =>
      context.ask(path, { through: `${INFRA}/${through}`, ...options }),
    parents: (name, namespace = INFRA) => context.parents(`${namespace}/${name}`),
    /** Each listener's status by name, with its conditions as fields. */
    listeners: async (name) =>
      Object.fromEntries((await status(name)).listeners.map((it) => [it.name, { ...it, ...summary(it) }])),
    editListeners: async (name, edit) => {
      const { spec } = await world.get(GATEWAY, `${INFRA}/${name}`)
      await world.patch(GATEWAY, `${INFRA}/${name}`, { spec: { listeners: edit(spec.listeners) } })
    },
  }
}
