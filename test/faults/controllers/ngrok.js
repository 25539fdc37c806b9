import {
  agent,
  AGENT,
  cloud,
  CLOUD,
  DENY,
  domain,
  DOMAIN,
  LOGIN,
  ngrokWorld,
  policy,
  POLICY,
} from '../../ngrok/setup.js'

const guarded = (valid) => ({ trafficPolicy: { targetRef: { name: valid ? 'guard' : 'missing' } } })
const cloudUrl = ({ name, scheme, host }) => `${scheme}://${host}-${name}.ngrok.app`
const agentUrl = ({ host }) => `https://${host}.ngrok.app`
const hostOf = (name) => name.replace('-ngrok-app', '.ngrok.app')

const setting = (more) => (sections) => ({ ngrok: { ...sections.ngrok, ...more } })

export const ngrok = {
  name: 'ngrok',
  async start(scope, options) {
    // Waiting for the rate limit has tests of its own.
    const context = await ngrokWorld(scope, { settings: { callsPerMinute: 10_000 }, ...options })
    context.ngrok.callsPerMinute = Infinity
    return context
  },
  objects: {
    Policy: {
      kind: POLICY,
      names: ['guard'],
      needed: true,
      variants: { login: [false, true] },
      manifest: ({ name, login }) => policy(name, login ? LOGIN : DENY),
    },
    Domain: {
      kind: DOMAIN,
      names: ['www-a-ngrok-app', 'spare-ngrok-app'],
      variants: { description: ['first', 'second'] },
      manifest: ({ name, description }) => domain(name, hostOf(name), { description }),
    },
    Cloud: {
      kind: CLOUD,
      names: ['a', 'b'],
      variants: { host: ['www', 'shop'], scheme: ['https', 'https', 'http'], valid: [true, true, true, false] },
      manifest: (edit) => cloud(edit.name, { url: cloudUrl(edit), ...guarded(edit.valid) }),
    },
    Agent: {
      kind: AGENT,
      names: ['c', 'd'],
      variants: { host: ['app', 'api', 'spare'], valid: [true, true, true, false] },
      manifest: (edit) => agent(edit.name, { url: agentUrl(edit), ...guarded(edit.valid) }),
    },
  },
  implied: [DOMAIN],
  settings: {
    'another image': setting({ agent: { image: 'ngrok/ngrok:3.40.0-alpine' } }),
    'another namespace': setting({ agent: { namespace: 'agents' } }),
  },
  /** A Domain outlives the endpoint that it was made for, so the reservations are compared with the cluster's Domains. */
  expected: async ({ Cloud, Agent }, { world }) => [
    [...Cloud.map(cloudUrl), ...Agent.map(agentUrl)].sort(),
    Agent.length,
    (await world.kubectl.list(DOMAIN)).map(({ spec }) => spec.domain).sort(),
  ],
  actual: async ({ online, deployments, reserved }) => [online(), (await deployments()).length, reserved()],
  /** An agent's endpoint has a new id after every rollout, so its Deployment stands for it. */
  serving: async ({ ngrok, deployments }) => [
    ...ngrok.domains.items.map(({ domain, id }) => `${domain} ${id}`),
    ...ngrok.endpoints.items.map(({ url, type, id }) => `${url} ${type === 'cloud' ? id : type}`),
    ...(await deployments()).map(({ metadata }) => `${metadata.name} ${metadata.uid}`),
  ],
}
