import { build } from 'esbuild'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { basename, join, resolve } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { ControlPlane, randomToken } from '../infra/sandbox/control-plane.ts'
import { sliceFor } from '../infra/sandbox/endpoints.ts'
import { install } from '../infra/sandbox/install.ts'
import type { Applied } from '../infra/sandbox/kubectl.ts'
import { Kubelet } from '../infra/sandbox/kubelet.ts'
import { freePort, startChild, until, type Child } from '../infra/sandbox/processes.ts'
import { ConnectorRunner } from '../infra/sandbox/simulators/cloudflare/connector.ts'
import { CloudflareSimulator } from '../infra/sandbox/simulators/cloudflare/index.ts'
import type { SimulatedRule } from '../infra/sandbox/simulators/cloudflare/rules.ts'
import type { ClusterSettings } from '../lib/config/cluster.ts'
import { loadConfig } from '../lib/config/load.ts'
import { modulesFor } from '../lib/controllers/index.ts'
import { INGRESS, SERVICE } from '../lib/kube/kinds.ts'
import type { Ingress, Service } from '../lib/kube/objects.ts'
import { inParallel } from '../lib/support/batches.ts'

export const PROVIDER_LATENCY = 50
export const TUNNEL = 'bench'
export const WEBHOOK_TOKEN = randomToken()
export const READER_TOKEN = randomToken()

/** `kept-alive` is the baseline operator with a pool of connections for its writes. */
type Contender = 'gatehouse' | 'baseline' | 'kept-alive'

export interface Extras {
  /** Further settings of the cluster `bench`, and further clusters. */
  sections?: object
  clusters?: object
  /** Starts the contender in another way, given its token for the API server. */
  launch?: (rig: Rig, token: string) => Promise<Child>
}

/** Makes a process say, as it ends, the most memory that it ever had. */
const REPORT_PEAK = `--import=data:text/javascript,process.on('exit',()=>console.log('peak KiB',process.resourceUsage().maxRSS))`

export const profiling = (): string[] =>
  process.env.BENCH_PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${resolve(process.env.BENCH_PROFILE)}`] : []

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN

/** Compiles a script, named from this folder, so that no loader is part of what is measured. */
export async function compiled(name: string): Promise<string> {
  const outfile = `.cache/bench/${basename(name)}.js`
  await build({
    entryPoints: [`bench/${name}.ts`],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  })
  return outfile
}

export function ingress(i: number, port = 80): Applied {
  const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: 'web', port: { number: port } } } }]
  const spec = { ingressClassName: 'cloudflare-tunnel', rules: [{ host: `s${i}.example.com`, http: { paths } }] }
  return { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name: `s${i}` }, ...{ spec } }
}

/** A control plane and a simulated Cloudflare, with either Gatehouse or the baseline operator between them. */
export class Rig {
  /** How many Ingresses have been created. */
  count = 0
  config = ''
  url = ''
  #child?: Child

  private constructor(
    readonly plane: ControlPlane,
    readonly cloudflare: CloudflareSimulator,
  ) {}

  static async with<T>(contender: Contender, use: (rig: Rig) => Promise<T>, extras: Extras = {}): Promise<T> {
    const plane = await ControlPlane.prepare(await mkdtemp(join(tmpdir(), 'gatehouse-bench-')))
    const rig = new Rig(plane, await new CloudflareSimulator().start())
    // The largest run has more routes than one tunnel is reported to hold.
    rig.cloudflare.mostBytes = Infinity
    try {
      await rig.#start(contender, extras)
      return await use(rig)
    } finally {
      await rig.stopContender().finally(() => Promise.all([plane.stop(), rig.cloudflare.close()]))
      await rm(plane.directory, { recursive: true, force: true })
    }
  }

  async #start(contender: Contender, { sections, clusters, launch }: Extras): Promise<void> {
    const { plane, cloudflare } = this
    cloudflare.addZone('example.com')
    cloudflare.latency = PROVIDER_LATENCY
    const port = await freePort()
    this.url = `https://127.0.0.1:${port}`
    const section = cloudflare.settings(TUNNEL)
    this.config = await plane.write('gatehouse.yaml', {
      listen: { port, tls: { certFile: 'tls.crt', keyFile: 'tls.key' } },
      resyncInterval: '24h',
      readOnlyToken: READER_TOKEN,
      clusters: {
        bench: { kubeconfig: 'gatehouse.kubeconfig', webhookToken: WEBHOOK_TOKEN, cloudflare: section, ...sections },
        ...clusters,
      },
    })
    const modules = modulesFor((await loadConfig(this.config)).clusters.bench as ClusterSettings)
    const audit = {
      url: `${this.url}/hooks/bench/audit`,
      token: WEBHOOK_TOKEN,
      watched: modules.flatMap(({ routing }) => routing.watches),
    }
    await plane.start(contender === 'gatehouse' ? audit : undefined)
    const token = await install(plane.kubectl, modules, 'gatehouse-system')
    const kubeconfig = await plane.writeKubeconfig('gatehouse.kubeconfig', token)
    await plane.kubectl.apply('{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}')
    await plane.kubectl.apply(sliceFor((await plane.kubectl.get<Service>(SERVICE, 'web')) as Service))

    if (launch) this.#child = await launch(this, token)
    else if (contender === 'gatehouse') this.#child = this.#run(['dist/gatehouse.js', 'serve', '--config', this.config])
    else this.#child = await this.startOperator(contender, section, kubeconfig)
    await until('the tunnel', () => (this.#child?.assertRunning(), cloudflare.tunnel(TUNNEL)))
    if (contender === 'gatehouse') {
      const kubelet = new Kubelet(plane.kubectl, [new ConnectorRunner(cloudflare, plane.kubectl)])
      await until('the connector', () => kubelet.sync())
    }
    await this.grow(1)
  }

  async startOperator(kind: Exclude<Contender, 'gatehouse'>, cloudflare: object, kubeconfig: string): Promise<Child> {
    return this.#run([await compiled('baseline-operator'), JSON.stringify(cloudflare), kind], {
      KUBECONFIG: kubeconfig,
    })
  }

  #run(args: string[], env: NodeJS.ProcessEnv = {}): Child {
    const options = { env: { ...process.env, ...env }, stopWith: 'TERM' } as const
    return startChild(
      process.execPath,
      [REPORT_PEAK, ...profiling(), ...args],
      this.plane.path('contender.log'),
      options,
    )
  }

  /** Creates Ingresses until there are `total`, and returns the milliseconds until all had their route and DNS. */
  async grow(total: number): Promise<number> {
    const fresh = Array.from({ length: total - this.count }, (_, i) => ingress(this.count + i))
    this.count = total
    const startedAt = performance.now()
    await inParallel(fresh, (manifest) => this.plane.kubectl.create(manifest))
    while (this.cloudflare.zones[0]?.records.size !== 2 * total || this.cloudflare.rules(TUNNEL).length !== total + 1) {
      this.#child?.assertRunning()
      await pause(1)
    }
    const took = performance.now() - startedAt
    await this.rest(fresh.length > 1 ? 3000 : 400)
    return took
  }

  /** Gives an Ingress another backend port, and returns the milliseconds until its route had it. */
  async edit(i: number, port: number): Promise<number> {
    const isEdited = ({ hostname, service }: SimulatedRule) =>
      hostname === `s${i}.example.com` && service?.endsWith(`:${port}`)
    const startedAt = performance.now()
    await this.plane.kubectl.apply(ingress(i, port))
    while (!this.cloudflare.rules(TUNNEL).some(isEdited)) {
      this.#child?.assertRunning()
      await pause(1)
    }
    const took = performance.now() - startedAt
    await this.rest(400)
    return took
  }

  /** Waits for the last status, and then for the contender to go idle. */
  async rest(idle: number): Promise<void> {
    const hasStatus = (live?: Ingress) => live?.status?.loadBalancer?.ingress
    await until(
      'the newest status',
      async () => hasStatus(await this.plane.kubectl.get<Ingress>(INGRESS, `s${this.count - 1}`)),
      600_000,
    )
    await pause(idle)
  }

  log(): Promise<string> {
    return readFile(this.plane.path('contender.log'), 'utf8')
  }

  /** Stops the contender, and returns its peak resident memory in megabytes. */
  async peakMemory(): Promise<number> {
    await this.stopContender()
    return Number(/^peak KiB (\d+)$/m.exec(await this.log())?.[1]) / 1024
  }

  async stopContender(): Promise<void> {
    await this.#child?.stop()
  }
}
