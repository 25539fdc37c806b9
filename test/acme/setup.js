import { X509Certificate } from 'node:crypto'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { SECRET } from '../../lib/kube/kinds.ts'
import { secretValue } from '../../lib/kube/objects.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { certificate, lookingAt } from '../certificates/setup.js'
import { gateway } from '../gateway/manifests.js'
import { toolsOf } from '../hosts/tools.js'
import { startWorld, TestClock } from '../support/world.js'
import { startAuthority } from './authority.js'

export const ACME = { 'gatehouse.dev/certificate-provider': 'acme' }

export const acmeCertificate = (where, ...domains) => certificate(where, domains, ACME)

export function acmeGateway(listeners, { name = 'edge', annotations = ACME } = {}) {
  const plain = gateway(name, { listeners })
  return { ...plain, metadata: { ...plain.metadata, annotations } }
}

/** Pebble, and a simulated Cloudflare account with the zone example.com, which Pebble's DNS server serves. */
export async function startProviders(t, { clock = new TestClock(), pebble, settings } = {}) {
  const authority = await startAuthority(t, pebble)
  const cloudflare = await new CloudflareSimulator(clock).start()
  t.teardown(() => cloudflare.close())
  const zone = cloudflare.addZone('example.com')
  /** Records of zones that are hosted elsewhere. */
  const elsewhere = []
  authority.zones.records = () => [...cloudflare.records, ...elsewhere]
  const { accountId, apiToken, baseUrl } = cloudflare.settings()
  const account = { accountId, apiToken, baseUrl }
  const acme = { ...authority.settings, cloudflare: account, resolvers: [authority.dns.address], ...settings }
  return {
    ...{ clock, authority, cloudflare, zone, elsewhere, acme },
    challenges: () => cloudflare.records.filter(({ type, name }) => type === 'TXT' && !name.startsWith('_ctic')),
  }
}

export function lookingAtSecrets(world) {
  const pairIn = async (where = 'web') => {
    const secret = await world.get(SECRET, where)
    return secret && { cert: secretValue(secret, 'tls.crt'), key: secretValue(secret, 'tls.key') }
  }
  const leafIn = async (where) => {
    const pair = await pairIn(where)
    return pair && new X509Certificate(pair.cert)
  }
  return {
    ...lookingAt(world),
    ...toolsOf(world),
    ...{ pairIn, leafIn },
    namesIn: async (where) => (await leafIn(where))?.subjectAltName.replaceAll('DNS:', '').split(', ').sort(),
    serialIn: async (where) => (await leafIn(where))?.serialNumber,
    secrets: async () => (await world.kubectl.list(SECRET, 'default')).map(({ metadata }) => metadata.name),
    types: async () =>
      (await world.records())
        .map(({ type }) => type)
        .filter((type) => type.startsWith('acme-'))
        .sort(),
    /** Long enough for an order, and too short for a second attempt. */
    finish: () => world.advance(MINUTE - 5000),
  }
}

/** `gateways` installs the Gateway API, by way of the controller for it. */
export async function acmeWorld(t, { gateways, pebble, settings, sections, ...options } = {}) {
  const providers = await startProviders(t, { pebble, settings })
  const others = { ...(gateways && { nginxGateway: {} }), ...sections }
  const sectionsWith = (change) => ({ ...others, certificates: { acme: { ...providers.acme, ...change } } })
  const world = await startWorld(t, {
    clock: providers.clock,
    sections: sectionsWith(),
    runners: gateways && [],
    ...options,
  })
  if (gateways) await world.resync()
  const looking = lookingAtSecrets(world)
  return {
    ...{ ...providers, ...looking, world },
    async configure(change) {
      await world.reconfigure({ sections: sectionsWith(change) })
      await world.resync()
    },
    async issue(...manifests) {
      await world.apply(...manifests)
      await looking.finish()
    },
  }
}
