import { controller, image, ingressWorld, NIC, sections } from '../../nginx-ingress/setup.js'
import { children, identities } from './children.js'

const KINDS = { deployment: 'Deployment', daemonset: 'DaemonSet' }

export const nginxIngress = {
  name: 'NginxIngressController',
  namespace: 'edge',
  start: (scope, options) => ingressWorld(scope, { runners: [], ...options }),
  objects: {
    Controller: {
      kind: NIC,
      variants: { type: Object.keys(KINDS), logLevel: [1, 2], valid: [true, true, true, false] },
      manifest: ({ name, type, logLevel, valid }) =>
        controller(`edge/${name}`, {
          ...{ type, logLevel, ingressClass: name },
          image: image('5.5.4', valid ? undefined : 'registry.example.com/unlisted'),
        }),
    },
  },
  settings: {
    'zone synchronisation': () => sections({ zoneSync: true }),
    'another namespace': () => sections({ namespaces: ['inner'] }),
  },
  // An account that leaves is unbound at once, and a new one is bound when it exists.
  mergeable: /^update binding-subjects /,
  expected: ({ Controller }) => [
    Controller.flatMap(({ name, type }) => [`${KINDS[type]} ${name}`, `Service ${name}`]).sort(),
    Controller.map(({ name }) => `edge/${name}`).sort(),
  ],
  actual: async ({ world, subjects }) => [
    (await children(world, 'edge')).map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort(),
    await subjects(),
  ],
  serving: async ({ world, subjects }) => [...identities(await children(world, 'edge')), ...(await subjects())],
}
