import { randomBytes } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Kind } from '../../lib/contract/index.ts'
import { AUDIT_FLAGS, auditPolicy, kubeconfigFor } from '../../lib/manifests/audit.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned, type KeyPair } from '../../lib/support/x509.ts'
import { Kubectl } from './kubectl.ts'
import { freePort, startChild, until, type Child } from './processes.ts'
import { controlPlaneTools, type ControlPlaneTools } from './tools.ts'

export interface AuditSink {
  /** HTTPS, with the plane's certificate. */
  url: string
  token: string
  watched: Kind[]
}

export const randomToken = (): string => randomBytes(18).toString('base64url')

/** A real etcd, kube-apiserver and kube-controller-manager on loopback. No pod runs without a `SimulatedNode`. */
export class ControlPlane {
  readonly kubectl: Kubectl
  readonly #token = randomToken()
  readonly #children = new Map<string, Child>()

  private constructor(
    readonly directory: string,
    readonly tools: ControlPlaneTools,
    /** Valid for 127.0.0.1 and its own authority. It serves the API server, and anything that the API server calls. */
    readonly tls: KeyPair,
    private readonly ports: { etcd: number; peer: number; api: number },
    private readonly serviceRange: string,
  ) {
    this.kubectl = new Kubectl({ server: this.server, token: this.#token, ca: tls.cert })
  }

  /** With Services on loopback, a test backend can listen on a Service's address and a real nginx can reach it. */
  static async prepare(directory: string, serviceRange = '127.96.0.0/16'): Promise<ControlPlane> {
    const now = Date.now()
    const request = {
      subject: 'CN=gatehouse-sandbox',
      names: ['127.0.0.1', 'localhost'],
      notBefore: now - DAY,
      notAfter: now + 30 * DAY,
    }
    const [tools, tls] = await Promise.all([controlPlaneTools(), selfSigned({ ...request, authority: true })])
    const [etcd, peer, api] = await Promise.all([freePort(), freePort(), freePort()])
    const plane = new ControlPlane(directory, tools, tls, { etcd, peer, api }, serviceRange)
    await plane.write('tls.crt', tls.cert)
    await plane.write('tls.key', tls.key)
    await plane.write('tokens.csv', `${plane.#token},admin,admin,system:masters\n`)
    await plane.writeKubeconfig('admin.kubeconfig', plane.#token)
    return plane
  }

  get server(): string {
    return `https://127.0.0.1:${this.ports.api}`
  }

  path(name: string): string {
    return join(this.directory, name)
  }

  async write(name: string, content: string | object): Promise<string> {
    await writeFile(this.path(name), typeof content === 'string' ? content : JSON.stringify(content, null, 2), {
      mode: 0o600,
    })
    return this.path(name)
  }

  writeKubeconfig(name: string, token: string, server = this.server): Promise<string> {
    return this.write(name, kubeconfigFor({ server, token, certificateAuthority: this.tls.cert }))
  }

  async start(audit?: AuditSink): Promise<void> {
    const client = `http://127.0.0.1:${this.ports.etcd}`
    const peer = `http://127.0.0.1:${this.ports.peer}`
    this.#run('etcd', this.tools.etcd, [
      `--data-dir=${this.path('etcd')}`,
      `--listen-client-urls=${client}`,
      `--advertise-client-urls=${client}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=default=${peer}`,
      '--unsafe-no-fsync',
    ])
    await this.startApiServer(audit)
  }

  async startApiServer(audit?: AuditSink): Promise<void> {
    this.#run('kube-apiserver', this.tools.apiServer, [
      `--etcd-servers=http://127.0.0.1:${this.ports.etcd}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--secure-port=${this.ports.api}`,
      `--tls-cert-file=${this.path('tls.crt')}`,
      `--tls-private-key-file=${this.path('tls.key')}`,
      `--token-auth-file=${this.path('tokens.csv')}`,
      '--authorization-mode=RBAC',
      `--service-account-key-file=${this.path('tls.key')}`,
      `--service-account-signing-key-file=${this.path('tls.key')}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-cluster-ip-range=${this.serviceRange}`,
      ...(audit ? await this.#auditFlags(audit) : []),
    ])
    await until('the API server', async () => {
      for (const child of this.#children.values()) child.assertRunning()
      await this.kubectl.api.request({ path: '/readyz' })
      return this.kubectl.api.request({ path: '/api/v1/namespaces/default' })
    })
  }

  /** Adds garbage collection and namespace deletion. The collector learns of CRDs at its start, and then every 30 s. */
  async startControllerManager(more: string[] = []): Promise<void> {
    await this.stopControllerManager()
    if (!this.tools.controllerManager) return
    this.#run('kube-controller-manager', this.tools.controllerManager, [
      `--kubeconfig=${this.path('admin.kubeconfig')}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=500',
      `--controllers=${['garbagecollector', 'namespace', 'serviceaccount', ...more].join(',')}`,
    ])
  }

  stopControllerManager(): Promise<void> {
    return this.#stop('kube-controller-manager')
  }

  stopApiServer(): Promise<void> {
    return this.#stop('kube-apiserver')
  }

  async stop(): Promise<void> {
    await Promise.all([this.kubectl.api.close(), ...[...this.#children.keys()].map((name) => this.#stop(name))])
  }

  async #auditFlags({ url, token, watched }: AuditSink): Promise<string[]> {
    return [
      `--audit-policy-file=${await this.write('audit-policy.json', auditPolicy(watched))}`,
      `--audit-webhook-config-file=${await this.writeKubeconfig('audit-webhook.kubeconfig', token, url)}`,
      ...AUDIT_FLAGS,
    ]
  }

  #run(name: string, program: string, args: string[]): void {
    this.#children.set(name, startChild(program, args, this.path(`${name}.log`)))
  }

  async #stop(name: string): Promise<void> {
    const child = this.#children.get(name)
    this.#children.delete(name)
    await child?.stop()
  }
}
