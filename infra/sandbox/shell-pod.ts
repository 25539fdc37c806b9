import type { V1Container, V1PodSpec, V1Volume } from '@kubernetes/client-node'
import { execFile } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { mkdir, mkdtemp, rename, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { basename, delimiter, dirname, join } from 'node:path'
import { pathOf } from '../../lib/kube/api.ts'
import { POD, SERVICE_ACCOUNT } from '../../lib/kube/kinds.ts'
import { DAY, SECOND } from '../../lib/support/time.ts'
import type { ControlPlane } from './control-plane.ts'
import { startChild, type Child } from './processes.ts'
import { filesIn } from './volumes.ts'

export type Plane = Pick<ControlPlane, 'kubectl' | 'server' | 'tls'>

export interface ShellPodOptions {
  plane: Plane
  namespace: string
  /** The pod's own name. If a Pod of this name exists, the token is bound to it. */
  name: string
  spec: V1PodSpec
  /** A directory that holds all of the image's programs, `sh` among them. By default they are this machine's. */
  programs?: string
}

/** A container ends with its first process, and takes all the others with it. */
const AS_CONTAINER = `trap 'kill -s KILL 0' TERM; "$@" & wait $!; kill -s KILL 0`

/**
 * Runs the shell commands of a pod's containers as processes of this machine. Each container gets a directory with its
 * mounts, and a variable that holds an absolute path is made to point there. Nothing else keeps them apart.
 */
export class ShellPod {
  readonly #running = new Map<string, Child>()

  private constructor(
    readonly directory: string,
    private readonly options: ShellPodOptions,
  ) {}

  /** Sets the volumes up, and starts nothing. */
  static async mount(options: ShellPodOptions): Promise<ShellPod> {
    const pod = new ShellPod(await mkdtemp(join(tmpdir(), 'gatehouse-pod-')), options)
    try {
      await mkdir(pod.bin)
      await pod.remount()
      for (const { name, volumeMounts = [] } of options.spec.containers)
        for (const { name: volume, mountPath, subPath = '' } of volumeMounts) {
          await mkdir(dirname(pod.path(name, mountPath)), { recursive: true })
          await symlink(join(pod.directory, 'volumes', volume, subPath), pod.path(name, mountPath))
        }
      return pod
    } catch (error) {
      await pod.remove()
      throw error
    }
  }

  /** Programs in here come before the image's. */
  get bin(): string {
    return join(this.directory, 'bin')
  }

  /** Where a path of a container is on this machine. */
  path(container: string, path: string): string {
    return join(this.directory, container, path)
  }

  /** Brings the volumes up to date, as a kubelet does every minute or so. */
  async remount(): Promise<void> {
    for (const volume of this.options.spec.volumes ?? []) {
      const directory = join(this.directory, 'volumes', volume.name)
      await mkdir(directory, { recursive: true })
      for (const [path, content] of await this.#filesIn(volume)) {
        await writeFile(join(directory, '.next'), content)
        await rename(join(directory, '.next'), join(directory, path))
      }
    }
  }

  start(name: string): void {
    const container = this.#container(name)
    const args = ['-c', AS_CONTAINER, 'sh', ...this.#command(container.command)]
    const options = { env: this.#environment(container), stopWith: 'TERM' } as const
    this.#running.set(name, startChild('/bin/sh', args, join(this.directory, `${name}.log`), options))
  }

  async kill(name: string): Promise<void> {
    await this.#running.get(name)?.stop()
    this.#running.delete(name)
  }

  /** Throws, with the end of its log, if a container has ended. */
  assertRunning(): void {
    for (const child of this.#running.values()) child.assertRunning()
  }

  /** Runs a container's liveness probe. */
  isLive(name: string): Promise<boolean> {
    const container = this.#container(name)
    const [program = '', ...args] = this.#command(container.livenessProbe?.exec?.command)
    return new Promise((resolve) => {
      execFile(program, args, { env: this.#environment(container) }, (error) => {
        resolve(!error)
      })
    })
  }

  log(name: string): string {
    const file = join(this.directory, `${name}.log`)
    return existsSync(file) ? readFileSync(file, 'utf8') : ''
  }

  async remove(): Promise<void> {
    await Promise.all([...this.#running.keys()].map((name) => this.kill(name)))
    await rm(this.directory, { recursive: true, force: true, maxRetries: 5 })
  }

  #container(name: string): V1Container {
    const container = this.options.spec.containers.find((candidate) => candidate.name === name)
    if (!container) throw new Error(`The pod has no container ${name}`)
    return container
  }

  #command([program = '', ...args]: string[] = []): string[] {
    const { programs } = this.options
    return [programs ? join(programs, basename(program)) : program, ...args.map((it) => it.replaceAll('$$', '$'))]
  }

  #environment({ name: container, env = [] }: V1Container): NodeJS.ProcessEnv {
    const { plane, namespace, name, programs = process.env.PATH } = this.options
    const fields: Record<string, string> = { 'metadata.name': name, 'metadata.namespace': namespace }
    const own = env.map(({ name, valueFrom, value = fields[valueFrom?.fieldRef?.fieldPath ?? ''] }) => {
      return [name, value?.startsWith('/') ? this.path(container, value) : value] as const
    })
    const { hostname, port } = new URL(plane.server)
    const PATH = [this.bin, programs].join(delimiter)
    return { ...Object.fromEntries(own), PATH, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port }
  }

  /** The controller that publishes the cluster's authority in every namespace does not run here. */
  async #filesIn(volume: V1Volume): Promise<[string, string | Buffer][]> {
    const { plane, namespace } = this.options
    if (!volume.projected) return filesIn(plane.kubectl, namespace, volume)
    const files: [string, string | Buffer][] = []
    for (const source of volume.projected.sources ?? []) {
      if (source.serviceAccountToken) files.push([source.serviceAccountToken.path, await this.#token()])
      else if (source.configMap?.name === 'kube-root-ca.crt') files.push(['ca.crt', plane.tls.cert])
      else
        files.push(
          ...(await filesIn(plane.kubectl, namespace, { name: volume.name, projected: { sources: [source] } })),
        )
    }
    return files
  }

  /** Nothing renews it here, so it lasts longer than a kubelet's. */
  async #token(): Promise<string> {
    const { plane, namespace, name, spec } = this.options
    const pod = await plane.kubectl.get(POD, `${namespace}/${name}`)
    const boundObjectRef = pod && { apiVersion: 'v1', kind: POD.kind, name, uid: pod.metadata.uid }
    const { status } = await plane.kubectl.api.request<{ status: { token: string } }>({
      method: 'POST',
      path: pathOf(SERVICE_ACCOUNT, namespace, spec.serviceAccountName, 'token'),
      body: { spec: { expirationSeconds: (30 * DAY) / SECOND, boundObjectRef } },
    })
    return status.token
  }
}
