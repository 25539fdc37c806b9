import { SERVICE } from '../../../lib/kube/kinds.ts'
import { GATEWAY, HTTP_ROUTE } from '../../../lib/routes/gateway-api/kinds.ts'
import { gateway as manifest, HTTP, httpRoute, to } from '../../gateway/manifests.js'
import { gatewayWorld, summary } from '../../gateway/setup.js'
import { service } from '../../support/manifests.js'
import { NAMES } from '../player.js'
import { children, identities } from './children.js'

const childrenIn = (world) => children(world, 'default', (name) => name.endsWith('-nginx'))

const setting = (more) => (sections) => ({ nginxGateway: { ...sections.nginxGateway, ...more } })

export const gateway = {
  name: 'Gateway',
  start: (scope, options) => gatewayWorld(scope, { nginx: false, services: [], ...options }),
  objects: {
    Service: { kind: SERVICE, names: ['web'], needed: true, manifest: ({ name }) => service(name) },
    Gateway: {
      kind: GATEWAY,
      variants: { port: [80, 8080], valid: [true, true, true, false] },
      manifest: ({ name, port, valid }) =>
        manifest(name, { listeners: [{ ...HTTP, port, protocol: valid ? 'HTTP' : 'example.com/gopher' }] }),
    },
    Route: {
      kind: HTTP_ROUTE,
      names: ['one', 'two'],
      variants: { parent: NAMES, path: ['/', '/shop'] },
      manifest: ({ name, parent, path }) => httpRoute(name, [to('web', path)], { parentRefs: [{ name: parent }] }),
    },
  },
  settings: {
    'another image': setting({ image: { tag: '1.30.5' } }),
    'updates by rollout': setting({ updates: 'rollout' }),
    'updates by reload': setting({ updates: 'reload' }),
    'another class': setting({ gatewayClass: 'other' }),
  },
  expected: ({ Gateway, Route }) => [
    Gateway.flatMap(({ name, port }) => [`Deployment ${name}-nginx`, `Service ${name}-nginx ${port}`]).sort(),
    Route.filter(({ parent }) => Gateway.some(({ name }) => name === parent))
      .map(({ name, parent }) => `${name} ${parent} True/Accepted`)
      .sort(),
  ],
  actual: async ({ world }) => [
    (await childrenIn(world))
      .map(({ kind, metadata, spec }) => [kind, metadata.name, ...(spec.ports ?? []).map(({ port }) => port)].join(' '))
      .sort(),
    (await world.kubectl.list(HTTP_ROUTE)).flatMap(({ metadata, status }) =>
      (status?.parents ?? []).map((it) => `${metadata.name} ${it.parentRef.name} ${summary(it).Accepted}`),
    ),
  ],
  serving: async ({ world }) => identities(await childrenIn(world)),
}
