import { INGRESS, SERVICE } from '../../../lib/kube/kinds.ts'
import {
  agent,
  AGENT,
  balanced,
  cloud,
  CLOUD,
  DENY,
  domain,
  DOMAIN,
  LOGIN,
  ngrokWorld,
  policy,
  POLICY,
  site,
  translatingWorld,
} from '../../ngrok/setup.js'
import { path, rule, service } from '../../support/manifests.js'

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

const siteHost = ({ name, host }) => `${host}-${name}.ngrok.app`
const strategy = (verbose) => ({ 'mapping-strategy': verbose ? 'endpoints-verbose' : 'endpoints' })

export const ngrokIngresses = {
  name: 'ngrok Ingresses and Services',
  async start(scope, options) {
    const context = await translatingWorld(scope, options)
    await context.world.apply(service('web'), service('api'))
    return context
  },
  objects: {
    Policy: { kind: POLICY, names: ['guard'], needed: true, manifest: ({ name }) => policy(name, LOGIN) },
    Ingress: {
      kind: INGRESS,
      variants: {
        host: ['www', 'shop'],
        backend: ['web', 'api'],
        verbose: [false, false, true],
        valid: [true, true, true, false],
      },
      manifest: (edit) =>
        site(edit.name, [rule(siteHost(edit), path('/', edit.backend))], {
          ...strategy(edit.verbose),
          'traffic-policy': edit.valid ? 'guard' : 'missing',
        }),
    },
    Service: {
      kind: SERVICE,
      names: ['db', 'cache'],
      variants: { verbose: [false, true], valid: [true, true, true, false] },
      manifest: ({ name, verbose, valid }) =>
        balanced(name, { ...strategy(verbose), ...(!valid && { url: 'nonsense' }) }),
    },
  },
  settings: { 'another image': setting({ agent: { image: 'ngrok/ngrok:3.40.0-alpine' } }) },
  // A new image is its own key's step, and a new endpoint its source's.
  mergeable: /^update object apps\/v1\/Deployment\//,
  unforeseeable: /(?<=\/secrets\/.*-)[^-]+$/,
  expected: ({ Ingress, Service }) =>
    [
      ...Ingress.map((edit) => `https://${siteHost(edit)} oauth http://${edit.backend}.default:80`),
      ...Service.map(({ name }) => `tcp://${name}.default:5432`),
    ].sort(),
  actual: ({ ngrok, online, request }) =>
    [
      ...online().flatMap((url) => (url.endsWith('.ngrok.app') ? `${url} ${request(url)}` : [])),
      ...ngrok.addresses.items.map(({ addr }) => request(`tcp://${addr}`)),
    ].sort(),
  serving: async ({ ngrok, online, request }) => [
    ...ngrok.addresses.items.map(({ addr, id }) => `${addr} ${id}`),
    ...online().flatMap((url) => (url.includes('.internal') ? [] : `${url} ${request(url)}`)),
  ],
}
