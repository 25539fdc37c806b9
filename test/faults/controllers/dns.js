import { SERVICE } from '../../../lib/kube/kinds.ts'
import { GATEWAY, HTTP_ROUTE } from '../../../lib/routes/gateway-api/kinds.ts'
import { dnsWorld, exposed, published, site } from '../../dns/setup.js'
import { NAMES } from '../player.js'

const RELOAD = /^update .*-nginx-(reports|config-)/

const addressOf = (gateway) => `203.0.113.${NAMES.indexOf(gateway) + 1}`

export const dns = {
  name: 'DNS',
  start: (scope, options) => dnsWorld(scope, { bare: true, ...options }),
  objects: {
    Gateway: { kind: GATEWAY, manifest: ({ name }) => exposed(name) },
    Route: {
      kind: HTTP_ROUTE,
      variants: { parent: NAMES, label: ['www', 'shop'] },
      usual: (parent) => ({ parent }),
      manifest: ({ name, parent, label }) => site(name, { parent, hostnames: [`${label}.${name}.example.com`] }),
    },
  },
  settings: {
    'fewer domains': (sections) => ({ ...sections, dns: { ...sections.dns, domains: ['a.example.com'] } }),
  },
  // An edit is served at once, and a deleted route is dropped when DNS has left it.
  mergeable: RELOAD,
  // DNS may let a deleted route go before the Gateway has started, served its last edit, or written its status.
  async isMoot({ world }, line, planned) {
    if (RELOAD.test(line)) return planned.filter((other) => other.replace(/^create/, 'update') === line).length === 2
    const [, type, name] = line.split(' ')
    return type === 'route-status' && !(await world.get(HTTP_ROUTE, name))
  },
  async ripen({ world, balance }) {
    for (const name of NAMES) if (await world.get(SERVICE, `${name}-nginx`)) await balance([addressOf(name)], name)
  },
  expected: ({ Gateway, Route }) =>
    Route.filter(({ parent }) => Gateway.some(({ name }) => name === parent))
      .flatMap(({ name, parent, label }) => published(addressOf(parent), `${label}.${name}.example.com`))
      .sort(),
  actual: ({ lines }) => lines(),
  serving: ({ zones }) => zones.cloudflare.records.map(({ type, name, id }) => `${type} ${name} ${id}`),
}
