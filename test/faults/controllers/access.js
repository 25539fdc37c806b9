import { INGRESS, SERVICE } from '../../../lib/kube/kinds.ts'
import { CLOUDFLARE_ACCESS } from '../../../lib/routes/access.ts'
import { GATEWAY, HTTP_ROUTE } from '../../../lib/routes/gateway-api/kinds.ts'
import { pair } from '../../cloudflare/setup.js'
import { access, demanding, publishingWorld, site, tunnelled, watchOver } from '../../publishing/setup.js'
import { ingress, rule, service } from '../../support/manifests.js'
import { NAMES } from '../player.js'

const hostOf = ({ name, host }) => `${name}-${host}.example.com`
const HOSTS = NAMES.flatMap((name) => ['one', 'two'].map((host) => hostOf({ name, host })))

/** Hosts that demand a login, and one CloudflareAccess for all of them. */
const behindAccess = (name, kind, manifest, more) => ({
  name,
  async start(scope, options) {
    const context = await publishingWorld(scope, options)
    return { ...context, breaches: watchOver(context, HOSTS) }
  },
  objects: {
    Service: { kind: SERVICE, names: ['web'], needed: true, manifest: ({ name }) => service(name) },
    ...more,
    Access: {
      ...{ kind: CLOUDFLARE_ACCESS, names: ['login'], needed: true },
      variants: { sessionDuration: ['1h', '2h'] },
      manifest: ({ name, sessionDuration }) =>
        access(
          name,
          NAMES.map((it) => `${kind.kind}/${it}`),
          { sessionDuration },
        ),
    },
    Target: { kind, variants: { host: ['one', 'two'] }, manifest: (it) => demanding(manifest(it.name, hostOf(it))) },
  },
  settings: {},
  expected: ({ Target }) => {
    const hosts = Target.map(hostOf).sort()
    return [hosts, pair(...hosts), hosts, []]
  },
  actual: ({ rules, dns, applications, breaches }) => [
    rules().flatMap(({ hostname, originRequest }) => (hostname ? originRequest?.access && hostname : [])),
    dns(),
    applications().flatMap(({ destinations }) => destinations.map(({ uri }) => uri)),
    breaches(),
  ],
  serving: ({ cloudflare, rules, applications }) => [
    ...rules().map(({ hostname, originRequest }) => `${hostname} ${originRequest?.access.audTag}`),
    ...cloudflare.records.map(({ name, id }) => `${name} ${id}`),
    ...applications().flatMap(({ aud, destinations }) => destinations.map(({ uri }) => `${uri} in ${aud}`)),
  ],
})

export const protectedIngresses = behindAccess('Access for Ingresses', INGRESS, (name, host) =>
  ingress(name, [rule(host)]),
)

/** It takes two controllers, and a plan is made for each apart. */
export const protectedRoutes = behindAccess('Access for routes', HTTP_ROUTE, site, {
  Gateway: { kind: GATEWAY, names: ['edge'], needed: true, manifest: ({ name }) => tunnelled(name) },
})
