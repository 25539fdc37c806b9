import type { V1Container } from '@kubernetes/client-node'
import { parse } from 'yaml'
import { z } from 'zod'
import { messageOf } from '../../../../lib/contract/index.ts'
import { POD } from '../../../../lib/kube/kinds.ts'
import { keyPairProblem } from '../../../../lib/support/x509.ts'
import type { Kubectl } from '../../kubectl.ts'
import type { Pod, Runner } from '../../kubelet.ts'
import { startNginx, type Nginx, type NginxOptions } from '../../nginx.ts'
import { commonFields, type Endpoint } from './endpoints.ts'
import { NgrokError } from './errors.ts'
import type { NgrokSimulator } from './index.ts'

const termination = z
  .strictObject({
    server_certificate: z.string(),
    server_private_key: z.string(),
    mutual_tls_certificate_authorities: z.array(z.string()).optional(),
  })
  .refine((fields) => !keyPairProblem(fields.server_certificate, fields.server_private_key), 'not a key pair')

const entry = commonFields.extend({
  name: z.string(),
  upstream: z.strictObject({
    url: z.string(),
    protocol: z.enum(['http1', 'http2']).optional(),
    proxy_protocol: z.literal([1, 2]).optional(),
  }),
  traffic_policy: z.looseObject({}).optional(),
  agent_tls_termination: termination.optional(),
})

/** The documented keys of version 3 that Gatehouse could have a use for. Any other is refused. */
const configuration = z.strictObject({
  version: z.literal(3),
  agent: z.strictObject({
    authtoken: z.string(),
    web_addr: z.string().optional(),
    log: z.string().optional(),
    log_format: z.enum(['term', 'logfmt', 'json']).optional(),
    inspect_db_size: z.int().optional(),
    update_check: z.boolean().optional(),
    remote_management: z.boolean().optional(),
    console_ui: z.boolean().optional(),
  }),
  endpoints: z.array(entry).length(1),
})

export interface RunningAgent {
  entry: z.output<typeof entry>
  endpoint: Endpoint
  /** Where the agent would send a request, with the sidecar's address as it is outside the pod. */
  upstream: string
}

const isAgent = ({ image }: V1Container): boolean => image?.startsWith('ngrok/ngrok:') ?? false

/**
 * Stands in for the ngrok agent: it registers the endpoint in a pod's configuration with the simulator, and carries no
 * traffic. A sidecar is run with real nginx. A failure is left in a Pod's status, where a kubelet would put it.
 */
export class AgentRunner implements Runner {
  readonly running = new Set<RunningAgent>()
  /** How many agents have come online. */
  starts = 0
  locate?: NginxOptions['locate']
  readonly #stops = new Map<string, () => Promise<void>>()
  readonly #reported = new Map<string, string>()

  constructor(
    private readonly ngrok: NgrokSimulator,
    private readonly kubectl: Kubectl,
  ) {}

  runs({ spec }: Pod): boolean {
    return spec.containers.some(isAgent)
  }

  async start(pod: Pod): Promise<() => Promise<void>> {
    const { spec, metadata } = pod.workload
    if (spec && 'strategy' in spec && spec.strategy?.type === 'Recreate') await this.#stops.get(metadata.uid)?.()
    let sidecar: Nginx | undefined
    try {
      sidecar = await this.#startSidecar(pod)
      const agent = await this.#connect(pod, sidecar)
      this.running.add(agent)
      this.starts++
      const stop = async () => {
        if (!this.running.delete(agent)) return
        this.ngrok.endpoints.close(agent.endpoint)
        await sidecar?.stop()
      }
      this.#stops.set(metadata.uid, stop)
      await this.#report(pod, undefined)
      return stop
    } catch (error) {
      await sidecar?.stop()
      const err =
        error instanceof NgrokError ? `${error.msg}\r\n\r\nERR_NGROK_${error.code ?? ''}\r\n` : messageOf(error)
      await this.#report(pod, `${JSON.stringify({ lvl: 'crit', msg: 'command failed', err })}\n`)
      throw error
    }
  }

  async #startSidecar(pod: Pod): Promise<Nginx | undefined> {
    const container = pod.spec.containers.find(({ command }) => command?.[0] === 'nginx')
    if (!container?.command) return undefined
    const config = container.command[container.command.indexOf('-c') + 1] ?? ''
    return startNginx({ files: await pod.files(container), config, locate: this.locate })
  }

  async #connect(pod: Pod, sidecar: Nginx | undefined): Promise<RunningAgent> {
    const container = pod.spec.containers.find(isAgent) as V1Container
    const path = container.env?.find(({ name }) => name === 'NGROK_CONFIG')?.value ?? ''
    const { agent, endpoints } = configuration.parse(
      parse((await pod.files(container)).get(path) ?? '', { version: '1.1' }),
    )
    if (agent.authtoken !== this.ngrok.authtoken)
      throw new NgrokError(107, `Your authtoken is invalid: ${agent.authtoken}`)

    const [entry] = endpoints as [RunningAgent['entry']]
    const { upstream, traffic_policy: policy, agent_tls_termination: tls, ...fields } = entry
    if (tls && !entry.url.startsWith('tls://')) throw new Error('agent_tls_termination is for tls:// endpoints only')
    const traffic_policy = policy && JSON.stringify(policy)
    const endpoint = this.ngrok.endpoints.open('ephemeral', { ...fields, traffic_policy, upstream_url: upstream.url })
    const port = sidecar?.ports.get(Number(/^http:\/\/127\.0\.0\.1:(\d+)$/.exec(upstream.url)?.[1]))
    return { entry, endpoint, upstream: sidecar && port ? `http://${sidecar.address}:${port}` : upstream.url }
  }

  async #report({ workload: { metadata, spec: workload }, spec }: Pod, log: string | undefined): Promise<void> {
    const { namespace = '', name } = metadata
    const where = `${namespace}/${name}`
    const template = workload?.template.metadata
    const report = log && JSON.stringify([template, log])
    if (this.#reported.get(where) === report) return
    this.#reported.delete(where)
    await this.kubectl.delete(POD, where)
    if (!report) return

    const { labels, annotations } = template ?? {}
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid: metadata.uid }]
    const manifest = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { namespace, name, labels, annotations, ownerReferences },
      spec,
    }
    // Without a controller manager, a namespace lacks the account that the API server wants every pod to have.
    await this.kubectl.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name: 'default' } })
    await this.kubectl.create(manifest)
    const crashed = {
      state: { waiting: { reason: 'CrashLoopBackOff' } },
      lastState: { terminated: { exitCode: 1, message: log } },
    }
    const containerStatuses = spec.containers
      .filter(isAgent)
      .map(({ name, image }) => ({ name, image, imageID: '', ready: false, restartCount: 1, ...crashed }))
    await this.kubectl.patch(POD, where, { status: { containerStatuses } }, 'status')
    this.#reported.set(where, report)
  }
}
