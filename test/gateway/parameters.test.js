import { DEPLOYMENT } from '../../lib/kube/kinds.ts'
import { GATEWAY_CLASS, GROUP } from '../../lib/routes/gateway-api/kinds.ts'
import { CONTROLLER, gateway, nginxProxy, proxyRef } from './manifests.js'
import { gatewayWorld, summary } from './setup.js'
import t from '../support/tap.js'

t.test('a second class that names the controller is refused', async (t) => {
  const { world } = await gatewayWorld(t, { nginx: false })
  const spec = { controllerName: CONTROLLER }
  await world.apply({ apiVersion: `${GROUP}/v1`, kind: GATEWAY_CLASS.kind, metadata: { name: 'second' }, spec })
  t.strictSame(summary((await world.get(GATEWAY_CLASS, 'second')).status), { Accepted: 'False/GatewayClassConflict' })
})

t.test('a Gateway gets no pods until its NginxProxy exists, and accepts what the official CRD fills in', async (t) => {
  const { world, status, names, isSilent } = await gatewayWorld(t, { nginx: false })
  await world.apply(gateway('edge', { infrastructure: proxyRef('own') }))
  t.equal(summary(await status()).Accepted, 'False/InvalidParameters')
  t.strictSame(await names(DEPLOYMENT), [])

  await world.apply(
    nginxProxy('own', {
      ipFamily: 'dual',
      logging: { errorLevel: 'info', agentLevel: 'info' },
      kubernetes: {
        deployment: { replicas: 2, container: { image: { pullPolicy: 'IfNotPresent' } } },
        service: { type: 'LoadBalancer', externalTrafficPolicy: 'Local' },
      },
    }),
  )
  t.strictSame(Object.keys(summary(await status())), ['Accepted', 'Programmed'], 'no field is reported as unsupported')
  t.equal(summary(await status()).Accepted, 'True/Accepted')
  t.equal((await world.get(DEPLOYMENT, 'edge-nginx')).spec.replicas, 2)
  await isSilent(t)
})
