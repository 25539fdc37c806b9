import { SECRET } from '../../../../lib/kube/kinds.ts'
import { secretValue, type Deployment, type Secret, type Workload } from '../../../../lib/kube/objects.ts'
import type { Kubectl } from '../../kubectl.ts'
import type { Pod, Runner } from '../../kubelet.ts'
import type { CloudflareSimulator } from './index.ts'

const tokenRef = ({ spec }: Pod) =>
  spec.containers[0]?.env?.find(({ name }) => name === 'TUNNEL_TOKEN')?.valueFrom?.secretKeyRef

/** Stands in for cloudflared: while its pods run, the tunnel of their token has a connector for each. */
export class ConnectorRunner implements Runner {
  readonly exclusive = true
  /** The name of each Deployment's tunnel, by its UID. */
  readonly #tunnels = new Map<string, string>()

  constructor(
    private readonly cloudflare: CloudflareSimulator,
    private readonly kubectl: Kubectl,
  ) {}

  runs(pod: Pod): boolean {
    return tokenRef(pod) !== undefined
  }

  async start(pod: Pod): Promise<() => Promise<void>> {
    const { metadata, spec } = pod.workload as Deployment
    const { name = '', key = '' } = tokenRef(pod) ?? {}
    const token = secretValue(await this.kubectl.get<Secret>(SECRET, `${metadata.namespace ?? ''}/${name}`), key)
    const { t: id } = JSON.parse(Buffer.from(token ?? '', 'base64').toString()) as { t: string }
    const tunnel = this.cloudflare.tunnels.find((it) => it.id === id && !it.deleted)
    if (!tunnel) throw new Error('Unauthorized: the token is not that of a tunnel')
    this.cloudflare.connect(tunnel.name, spec?.replicas)
    this.#tunnels.set(metadata.uid, tunnel.name)
    return () => Promise.resolve(void (tunnel.connectors = []))
  }

  scale({ metadata }: Workload, replicas: number): void {
    const tunnel = this.#tunnels.get(metadata.uid)
    if (tunnel && this.cloudflare.tunnel(tunnel)) this.cloudflare.connect(tunnel, replicas)
  }
}
