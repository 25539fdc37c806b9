// Imports point one way. Each layer may import itself and the layers listed for it.
const LAYERS = {
  contract: [],
  support: ['contract'],
  state: ['contract', 'support'],
  kube: ['contract', 'support'],
  telemetry: ['contract', 'support'],
  triggers: ['contract', 'support', 'kube'],
  hosts: ['contract', 'support', 'state'],
  history: ['contract', 'support', 'state'],
  notifications: ['contract', 'support', 'state', 'hosts'],
  engine: ['contract', 'support', 'state', 'kube', 'hosts', 'history'],
  fleet: ['contract', 'support', 'state', 'hosts', 'history', 'engine'],
  manifests: ['contract', 'support', 'kube', 'triggers'],
  providers: ['contract', 'support'],
  routes: ['contract', 'support', 'kube', 'config/values'],
  controllers: [
    'contract',
    'support',
    'kube',
    'routes',
    'providers',
    'manifests',
    'config/values',
    'config/google',
    'config/dns',
  ],
  config: ['contract', 'support', 'controllers/index'],
  check: ['contract', 'support', 'kube', 'routes', 'config'],
  operations: ['contract', 'support', 'state', 'kube', 'hosts', 'history', 'engine', 'fleet', 'manifests', 'config'],
  http: ['contract', 'support', 'state', 'triggers', 'hosts', 'engine', 'operations', 'telemetry', 'config'],
}

module.exports = {
  forbidden: [
    { name: 'no-circles', severity: 'error', from: {}, to: { circular: true } },
    ...Object.entries(LAYERS).map(([layer, allowed]) => ({
      name: `${layer}-imports`,
      severity: 'error',
      from: { path: `^lib/${layer}/` },
      to: { path: '^(lib|functions|infra)/', pathNot: `^lib/(${[layer, ...allowed].join('|')})[/.]` },
    })),
    {
      name: 'controllers-stand-alone',
      severity: 'error',
      from: { path: '^lib/controllers/([^/]+)/' },
      to: { path: '^lib/controllers/', pathNot: '^lib/controllers/$1/' },
    },
    {
      name: 'controllers-are-reached-through-the-registry',
      severity: 'error',
      from: { path: '^(lib|functions|infra/aws)/', pathNot: '^lib/controllers/' },
      to: { path: '^lib/controllers/', pathNot: '^lib/controllers/index\\.ts$' },
    },
    {
      name: 'the-engine-has-one-front-door',
      severity: 'error',
      from: { pathNot: '^lib/engine/' },
      to: { path: '^lib/engine/', pathNot: '^lib/engine/index\\.ts$' },
    },
    {
      name: 'the-product-knows-no-simulator',
      severity: 'error',
      from: { path: '^(lib|functions)/', pathNot: '^lib/cli/sandbox' },
      to: { path: '^infra/sandbox/' },
    },
  ],
  options: { doNotFollow: { path: 'node_modules' }, tsPreCompilationDeps: true },
}
