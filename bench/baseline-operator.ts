// The yardstick: the least that an always-on controller must do. It watches, keeps everything in memory, writes
// finalizers and status, reads before it overwrites, and batches. It keeps no record, sends no Event and checks nothing.
import { K8s, kind } from 'kubernetes-fluent-client'
import { request } from 'undici'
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
const published = new Set<string>()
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

async function publish(fresh: kind.Ingress[]): Promise<void> {
  const api = ({ metadata }: kind.Ingress) =>
    K8s(kind.Ingress, { namespace: metadata?.namespace, name: metadata?.name })
  const rules = [...[...ingresses.values()].map(ruleOf), { service: 'http_status:404' }]
  const hosts = fresh.map(hostOf)
  const [current, existing] = await Promise.all([
    cloudflare<{ config: object } | null>('GET', configuration),
    cloudflare<{ name: string }[]>(
      'GET',
      `${records}?per_page=5000${hosts.length === 1 ? `&name.endswith=${hosts.join()}` : ''}`,
    ),
    inParallel(fresh, (ingress) =>
      api(ingress).Patch([{ op: 'add', path: '/metadata/finalizers', value: [FINALIZER] }]),
    ),
  ])
  // The route comes before the DNS that sends traffic to it.
  await cloudflare('PUT', configuration, { config: { ...current?.config, ingress: rules } })
  const taken = new Set(existing.map(({ name }) => name))
  const posts = hosts.filter((host) => !taken.has(host)).flatMap(pairOf)
  await inParallel(chunks(posts, 200), (batch) => cloudflare('POST', `${records}/batch`, { posts: batch }), 4)
  const status = { loadBalancer: { ingress: [{ hostname: target }] } }
  await inParallel(fresh, (ingress) =>
    api(ingress).PatchStatus({
      metadata: { name: ingress.metadata?.name, namespace: ingress.metadata?.namespace },
      status,
    }),
  )
  for (const host of hosts) published.add(host)
}

let busy = false
async function reconcile(): Promise<void> {
  if (busy) return
  busy = true
  for (;;) {
    const fresh = [...ingresses.values()].filter((ingress) => !published.has(hostOf(ingress)))
    if (fresh.length === 0) break
    await publish(fresh)
  }
  busy = false
}

await K8s(kind.Ingress)
  .Watch((ingress) => {
    ingresses.set(ingress.metadata?.uid ?? '', ingress)
    void reconcile()
  })
  .start()
