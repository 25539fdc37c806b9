import { AgentRunner } from '../../infra/sandbox/simulators/ngrok/agent.ts'
import { NgrokSimulator } from '../../infra/sandbox/simulators/ngrok/index.ts'
import { AGENT, CLOUD, DOMAIN, POLICY } from '../../lib/controllers/ngrok/kinds.ts'
import { apiVersionOf } from '../../lib/contract/index.ts'
import { DEPLOYMENT } from '../../lib/kube/kinds.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { sharedCluster } from '../support/cluster.js'
import { ingress, metadata, secret, service } from '../support/manifests.js'
import { startWorld, TestClock } from '../support/world.js'
import { endpointsAt, requestTo } from './requests.js'

export { AGENT, CLOUD, DOMAIN, POLICY }
export const FINALIZER = 'k8s.ngrok.com/finalizer'
export const OURS = 'gatehouse-system'

const manifest = (kind, where, spec) => ({
  apiVersion: apiVersionOf(kind),
  kind: kind.kind,
  metadata: metadata(where),
  spec,
})

export const rules = (type, config) => ({ on_http_request: [{ actions: [{ type, ...(config && { config }) }] }] })
export const DENY = rules('deny')
export const LOGIN = rules('oauth', { provider: 'google' })

const urlFor = (where) => `https://${metadata(where).name}.ngrok.app`

export const domain = (where, host, spec) => manifest(DOMAIN, where, { domain: host, ...spec })
export const policy = (where, content) => manifest(POLICY, where, { policy: content })
export const cloud = (where, spec) =>
  manifest(CLOUD, where, { url: urlFor(where), trafficPolicy: { inline: DENY }, ...spec })
export const agent = (where, spec) =>
  manifest(AGENT, where, { url: urlFor(where), upstream: { url: 'http://web.default:80' }, ...spec })

/** Short names get the prefix `ngrok.com/`. */
const prefixed = (annotations = {}) =>
  Object.fromEntries(
    Object.entries(annotations).map(([name, it]) => [name.includes('/') ? name : `ngrok.com/${name}`, it]),
  )

export const annotated = (object, annotations) => ({
  ...object,
  metadata: { ...object.metadata, annotations: prefixed(annotations) },
})

export const site = (where, paths, annotations, spec) =>
  annotated(ingress(where, paths, { ingressClassName: 'ngrok', ...spec }), annotations)

export const policyPath = (path, name, pathType = 'Prefix') => ({
  ...{ path, pathType },
  backend: { resource: { apiGroup: POLICY.group, kind: POLICY.kind, name } },
})

export const balanced = (where, annotations, spec) =>
  annotated(
    service(where, { type: 'LoadBalancer', loadBalancerClass: 'ngrok', ports: [{ name: 'sql', port: 5432 }], ...spec }),
    annotations,
  )

export const keyPair = (name) =>
  selfSigned({
    subject: `CN=${name}`,
    names: [name],
    notBefore: Date.now() - DAY,
    notAfter: Date.now() + DAY,
    authority: true,
  })

export const tlsSecret = (where, { cert, key }) => secret(where, { 'tls.crt': cert, 'tls.key': key })

/** A world with a simulated ngrok account and a stand-in for the agent. `agents: false` leaves out the kubelet. */
export async function ngrokWorld(t, { settings, agents = true, ...options } = {}) {
  const clock = new TestClock()
  const ngrok = await new NgrokSimulator(clock).start()
  t.teardown(() => ngrok.close())
  const runner = new AgentRunner(ngrok, (await sharedCluster()).kubectl)
  const section = { ...ngrok.settings(), ...settings }
  const world = await startWorld(t, {
    clock,
    sections: { ngrok: section },
    runners: agents ? [runner] : undefined,
    ...options,
  })
  const status = async (kind, where) => (await world.get(kind, where))?.status
  const condition = async (kind, where, type = 'Ready') =>
    (await status(kind, where))?.conditions?.find((c) => c.type === type)
  return {
    ...{ world, ngrok, runner, section, status, condition },
    /** `{Ready: 'True DomainActive', ...}` */
    verdicts: async (kind, where) =>
      Object.fromEntries((await status(kind, where)).conditions.map((c) => [c.type, `${c.status} ${c.reason}`])),
    reasons: async (name) => (await world.events(name)).map(({ reason }) => reason).sort(),
    reserved: () => ngrok.domains.items.map((item) => item.domain).sort(),
    online: () => ngrok.endpoints.items.map(({ url }) => url).sort(),
    request: (origin, path) =>
      requestTo(endpointsAt(ngrok), origin.includes('//') ? origin : `https://${origin}`, path),
    /** The cluster's endpoints, as `Kind name`. */
    objects: async () =>
      (await Promise.all([AGENT, CLOUD].map((kind) => world.kubectl.list(kind))))
        .flat()
        .map(({ kind, metadata }) => `${kind} ${metadata.name}`),
    /** The one running agent's entry in its configuration. */
    entry: () => [...runner.running][0]?.entry,
    deployments: (namespace = OURS) => world.kubectl.list(DEPLOYMENT, namespace),
    configure: (more) => world.reconfigure({ sections: { ngrok: { ...section, ...more } } }),
  }
}

/** A world in which Ingresses and Services are translated. Waiting for the rate limit has tests of its own. */
export async function translatingWorld(t, { settings, ...options } = {}) {
  const context = await ngrokWorld(t, { settings: { ingress: {}, callsPerMinute: 10_000, ...settings }, ...options })
  context.ngrok.callsPerMinute = Infinity
  return context
}

/** Fails as soon as a pass, or the start or stop of an agent, leaves `check` false. Returns the function that ends it. */
export function throughout(t, { world, ngrok }, check) {
  const lapses = []
  const look = () => void (check() || lapses.push(ngrok.endpoints.items.map(({ url }) => url).join()))
  const { close } = ngrok.endpoints
  ngrok.endpoints.close = (endpoint) => (close.call(ngrok.endpoints, endpoint), look())
  world.afterPass = look
  return (title) => {
    look()
    Object.assign(ngrok.endpoints, { close })
    world.afterPass = () => {}
    t.strictSame(lapses, [], title)
  }
}
