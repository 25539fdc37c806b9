// The yardstick: the least that an always-on controller must do. It watches, keeps everything in memory, writes
// finalizers and status, reads before it overwrites, and batches. It keeps no record, sends no Event and checks nothing.
import { K8s, kind } from 'kubernetes-fluent-client'
import { readFileSync } from 'node:fs'
import { Agent, request } from 'undici'
import { inParallel } from '../lib/support/batches.ts'
import { chunks } from '../lib/support/collections.ts'

const { baseUrl, apiToken, accountId, tunnelName } = JSON.parse(process.argv[2] ?? '') as Record<
  string,
  string | undefined
>
const FINALIZER = 'example.com/baseline'

async function cloudflare<T>(method: 'GET' | 'POST' | 'PUT', path: string, body?: object): Promise<T> {
  const headers = { authorization: `Bearer ${apiToken ?? ''}`, ...(body && { 'content-type': 'application/json' }) }
  const reply = await request(`${baseUrl ?? ''}${path}`, { method, headers, body: body && JSON.stringify(body) })
  return ((await reply.body.json()) as { result: T }).result
}

const tunnels = `/accounts/${accountId ?? ''}/cfd_tunnel`
const tunnel = await cloudflare<{ id: string }>('POST', tunnels, { name: tunnelName })
const [zone] = await cloudflare<{ id: string }[]>('GET', '/zones')
const [configuration, records] = [`${tunnels}/${tunnel.id}/configurations`, `/zones/${zone?.id ?? ''}/dns_records`]
const target = `${tunnel.id}.cfargotunnel.com`

const ingresses = new Map<string, kind.Ingress>()
/** The generation of each host's Ingress that was last published. */
const published = new Map<string, number | undefined>()
const hostOf = (ingress: kind.Ingress): string => ingress.spec?.rules?.[0]?.host ?? ''

function ruleOf(ingress: kind.Ingress): object {
  const service = ingress.spec?.rules?.[0]?.http?.paths[0]?.backend.service
  return {
    hostname: hostOf(ingress),
    service: `http://${service?.name ?? ''}.default.svc.cluster.local:${service?.port?.number ?? 80}`,
  }
}

const pairOf = (name: string): object[] => [
  { type: 'CNAME', name, content: target, proxied: true, ttl: 1 },
  { type: 'TXT', name: `_managed.${name}`, content: tunnelName, ttl: 1 },
]

/** The library opens a connection for each write. With `kept-alive` as the next argument, writes share one pool. */
function pooled() {
  const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG ?? '', 'utf8')) as {
    clusters: [{ cluster: { server: string; 'certificate-authority-data': string } }]
    users: [{ user: { token: string } }]
  }
  const { server, 'certificate-authority-data': authority } = clusters[0].cluster
  const dispatcher = new Agent({ connect: { ca: Buffer.from(authority, 'base64') } })
  const headers = { authorization: `Bearer ${users[0].user.token}`, 'content-type': 'application/merge-patch+json' }
  return async ({ metadata }: kind.Ingress, subresource: string, patch: object): Promise<void> => {
    const path = `/apis/networking.k8s.io/v1/namespaces/${metadata?.namespace ?? ''}/ingresses/${metadata?.name ?? ''}`
    const options = { method: 'PATCH', dispatcher, headers, body: JSON.stringify(patch) } as const
    const reply = await request(`${server}${path}${subresource}`, options)
    const text = await reply.body.text()
    if (reply.statusCode !== 200) throw new Error(text)
  }
}

const patch = process.argv[3] === 'kept-alive' ? pooled() : undefined
const api = ({ metadata }: kind.Ingress) => K8s(kind.Ingress, { namespace: metadata?.namespace, name: metadata?.name })

const addFinalizer = (ingress: kind.Ingress): Promise<unknown> =>
  patch?.(ingress, '', { metadata: { finalizers: [FINALIZER] } }) ??
  api(ingress).Patch([{ op: 'add', path: '/metadata/finalizers', value: [FINALIZER] }])

function writeStatus(ingress: kind.Ingress): Promise<unknown> {
  const status = { loadBalancer: { ingress: [{ hostname: target }] } }
  const metadata = { name: ingress.metadata?.name, namespace: ingress.metadata?.namespace }
  return patch?.(ingress, '/status', { status }) ?? api(ingress).PatchStatus({ metadata, status })
}

async function publish(changed: kind.Ingress[]): Promise<void> {
  const fresh = changed.filter((ingress) => !published.has(hostOf(ingress)))
  const rules = [...[...ingresses.values()].map(ruleOf), { service: 'http_status:404' }]
  const hosts = fresh.map(hostOf)
  const narrowed = hosts.length === 1 ? `&name.endswith=${hosts.join()}` : ''
  const [current, existing] = await Promise.all([
    cloudflare<{ config: object } | null>('GET', configuration),
    hosts.length > 0 ? cloudflare<{ name: string }[]>('GET', `${records}?per_page=5000${narrowed}`) : [],
    inParallel(fresh, addFinalizer),
  ])
  // The route comes before the DNS that sends traffic to it.
  await cloudflare('PUT', configuration, { config: { ...current?.config, ingress: rules } })
  const taken = new Set(existing.map(({ name }) => name))
  const posts = hosts.filter((host) => !taken.has(host)).flatMap(pairOf)
  await inParallel(chunks(posts, 200), (batch) => cloudflare('POST', `${records}/batch`, { posts: batch }), 4)
  await inParallel(fresh, writeStatus)
  for (const ingress of changed) published.set(hostOf(ingress), ingress.metadata?.generation)
}

let busy = false
async function reconcile(): Promise<void> {
  if (busy) return
  busy = true
  for (;;) {
    const changed = [...ingresses.values()].filter((it) => published.get(hostOf(it)) !== it.metadata?.generation)
    if (changed.length === 0) break
    await publish(changed)
  }
  busy = false
}

await K8s(kind.Ingress)
  .Watch((ingress) => {
    ingresses.set(ingress.metadata?.uid ?? '', ingress)
    void reconcile()
  })
  .start()
