import { GatewayRunner } from '../../infra/sandbox/gateway/runner.ts'
import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { ruleFor } from '../../infra/sandbox/simulators/cloudflare/rules.ts'
import { CLOUDFLARE_ACCESS } from '../../lib/routes/access.ts'
import { cloudflareWorld } from '../cloudflare/setup.js'
import { send } from '../gateway/client.js'
import { gateway, httpRoute, to } from '../gateway/manifests.js'
import { toolsOf } from '../hosts/tools.js'
import { sharedCluster } from '../support/cluster.js'
import { endpoints, metadata, service } from '../support/manifests.js'

export const VISITOR = '203.0.113.7'
export const EDGE = 'http://edge-nginx.default.svc.cluster.local:80'

export const withAnnotations = (object, annotations) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } },
})

export const tunnelled = (where, spec) =>
  withAnnotations(gateway(where, spec), { 'gatehouse.dev/expose': 'cloudflare-tunnel' })

export const demanding = (object) => withAnnotations(object, { 'gatehouse.dev/access': 'required' })

export const site = (where, hosts, rules = [to('web')], spec) =>
  httpRoute(where, rules, { hostnames: [hosts].flat(), ...spec })

/** Each target is such as `Ingress/shop`. */
export const access = (where, targets, spec) => ({
  apiVersion: `${CLOUDFLARE_ACCESS.group}/${CLOUDFLARE_ACCESS.version}`,
  kind: CLOUDFLARE_ACCESS.kind,
  metadata: metadata(where),
  spec: {
    targetRefs: [targets].flat().map((target) => ({ kind: target.split('/')[0], name: target.split('/')[1] })),
    policies: [{ name: 'staff' }],
    ...spec,
  },
})

/** A tunnel that the Gateways of `default` may use, with Access and its policy `staff`. With `nginx`, pods really run. */
export async function publishingWorld(t, { nginx = false, settings, ...options } = {}) {
  const runner = new GatewayRunner((await sharedCluster()).plane)
  t.teardown(() => runner.close())
  const context = await cloudflareWorld(t, {
    settings: { gatewayNamespaces: ['default'], access: { teamName: 'acme' }, ...settings },
    sections: { nginxGateway: {} },
    runners: nginx ? [runner] : [],
    ...options,
    async before({ world, cloudflare }) {
      cloudflare.access.addPolicy('staff')
      world.kubelet.runners.push(new ConnectorRunner(cloudflare, world.kubectl))
      await world.kubectl.apply(service('api'), endpoints('web'), endpoints('api'))
    },
  })
  const { world, cloudflare, rules, dns } = context

  /** What Cloudflare and the connector do with a request: `offline`, `login`, a status, or the rule that passes it on. */
  function edge(url, { signedIn } = {}) {
    const { hostname } = new URL(url)
    if (![hostname, hostname.replace(/^[^.]+/, '*')].some((name) => dns().includes(`CNAME ${name}`))) return 'offline'
    const application = cloudflare.access.applicationFor(hostname)
    if (application && !signedIn) return 'login'
    const rule = ruleFor(rules(), url)
    const check = rule.originRequest?.access
    if (check?.required && !check.audTag.includes(application?.aud)) return 403
    return rule.service.startsWith('http_status:') ? Number(rule.service.slice(-3)) : rule
  }

  /** The reply that a visitor gets. A Gateway's is real. */
  async function visit(url, { headers, ...options } = {}) {
    const rule = edge(url, options)
    if (!rule.service) return { answer: rule }
    const [{ protocol, host, pathname }, origin] = [
      new URL(url),
      /^(\w+):\/\/([^.]+)\.([^.]+).*:(\d+)$/.exec(rule.service),
    ]
    const [, scheme, name, namespace, port] = origin
    if (!name.endsWith('-nginx')) return { answer: name }
    const forwarded = {
      'cf-connecting-ip': VISITOR,
      'x-forwarded-for': [headers?.['x-forwarded-for'], VISITOR].filter(Boolean).join(','),
      'x-forwarded-proto': protocol.slice(0, -1),
    }
    const sni = scheme === 'https' ? (rule.originRequest.originServerName ?? host) : undefined
    const door = runner.door(`${namespace}/${name.replace('-nginx', '')}`, Number(port))
    return send(door, pathname, { host, sni, headers: { ...headers, ...forwarded } })
  }

  return {
    ...{ ...context, runner, visit, tools: toolsOf(world) },
    /** What a stranger gets, and what someone gets who has signed in. */
    answers: async (url) => [(await visit(url)).answer, (await visit(url, { signedIn: true })).answer],
    applications: () => cloudflare.access.applications,
    statusOf: async (where) => (await world.get(CLOUDFLARE_ACCESS, where)).status,
    reconfigure: (more) =>
      world.reconfigure({ sections: { ...world.options.sections, cloudflare: { ...context.section, ...more } } }),
    async isSilent(t) {
      t.strictSame((await world.counting(() => world.resync())).writes, [], 'a resync writes nothing')
    },
  }
}

/**
 * Checks before every call to Cloudflare, and so after every write, that no rule passes on a request for these hosts
 * without a token of an application that covers them. Returns the list of the breaches.
 */
export function watchOver({ cloudflare, rules }, hosts) {
  const breaches = []
  function check() {
    for (const { hostname, service, originRequest } of rules().filter(({ hostname }) => hosts.includes(hostname))) {
      const [aud] = originRequest?.access?.required ? originRequest.access.audTag : []
      const isCovered = aud && cloudflare.access.applicationFor(hostname)?.aud === aud
      if (!isCovered && service !== 'http_status:403')
        breaches.push(`${hostname} after ${cloudflare.writes.at(-1).url}`)
    }
  }
  cloudflare.calls.push = (call) => (check(), Array.prototype.push.call(cloudflare.calls, call))
  return () => (check(), breaches)
}
