// The packaged functions for a fleet, of which only the cluster `bench` exists, run as Lambda would run them.
import { join, resolve } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { bake } from '../../infra/aws/bake.ts'
import { prepare } from '../../infra/aws/package.ts'
import { queueEvent, REGION, SCHEDULED, urlEvent } from '../../infra/sandbox/lambda/events.ts'
import { Instance, node24 } from '../../infra/sandbox/lambda/instance.ts'
import { OFFLINE_ENV } from '../../infra/sandbox/offline.ts'
import { until, type Child } from '../../infra/sandbox/processes.ts'
import { loadConfig } from '../../lib/config/load.ts'
import { memoised } from '../../lib/support/collections.ts'
import { emptyStore, type EmbeddedStore } from '../../lib/state/embedded.ts'
import { total, type Usage } from '../prices.ts'
import { compiled, profiling, TUNNEL, WEBHOOK_TOKEN, type Rig } from '../rig.ts'
import type { Network } from './network.ts'
import { awsEndpoint, type Message } from './services.ts'

export const CLUSTERS = ['bench', ...Array.from({ length: 49 }, (_, i) => `other-${i}`)]

type Name = 'webhook' | 'worker' | 'resync'

export interface Addresses {
  server: string
  cloudflare: object
}

async function packaged({ plane }: Rig, { server, cloudflare }: Addresses, table: string): Promise<string> {
  const settings = (name: string) => ({
    ...{ server, certificateAuthority: 'tls.crt', token: { ssm: '/token' }, webhookToken: { ssm: '/hook' } },
    cloudflare: { ...cloudflare, tunnelName: name === 'bench' ? TUNNEL : name, apiToken: { ssm: '/cloudflare' } },
  })
  const clusters = Object.fromEntries(CLUSTERS.map((name) => [name, settings(name)]))
  const file = await plane.write('stack.yaml', { aws: { region: REGION }, state: { table }, clusters })
  await prepare(await bake(await loadConfig(file)), plane.path('stack'))
  return plane.path('stack')
}

export class Stack implements Child {
  #usage = total()
  #failure?: Error
  /** Deliveries and invocations that have not ended. */
  #busy = 0
  readonly #instances = new Map<Name, Instance>()
  readonly #delayed = new Set<NodeJS.Timeout>()
  #launch!: (name: Name) => Instance
  store!: EmbeddedStore

  constructor(private readonly network: Network) {}

  async deploy(rig: Rig, token: string, addresses: Addresses): Promise<this> {
    const { network } = this
    const { location: table } = (this.store = await emptyStore())
    const parameters = { '/token': token, '/hook': WEBHOOK_TOKEN, '/cloudflare': rig.cloudflare.apiToken }
    const [count, onMessage] = [this.#count.bind(this), this.#enqueue.bind(this)]
    const environment = {
      ...{ ...OFFLINE_ENV, WORK_QUEUE_URL: 'worker', RESYNC_QUEUE_URL: 'resync' },
      AWS_ENDPOINT_URL: await network.listen(awsEndpoint({ network, table, parameters, count, onMessage })),
      AWS_ACCESS_KEY_ID: table.credentials?.accessKeyId ?? '',
    }
    const directory = await packaged(rig, addresses, table.table)
    const [node, runtime] = [await node24(), resolve(await compiled('../infra/sandbox/lambda/runtime'))]
    const onLine = (line: string) => count({ logBytes: Buffer.byteLength(line) })
    this.#launch = (name) => {
      const handler = join(directory, name, 'index.handler')
      return new Instance({ node, runtime, handler, environment, onLine, execArgv: profiling() })
    }

    await network.listen(
      async ({ url = '', headers: { authorization } }, body, response) => {
        network.events.push(performance.now())
        const event = urlEvent('POST', url, { body, headers: { authorization } })
        const reply = await this.#invoke<{ statusCode: number }>('webhook', event)
        response.writeHead(reply.statusCode).end()
      },
      { tls: rig.plane.tls, port: Number(new URL(rig.url).port) },
    )
    await this.resync()
    return this
  }

  /** What has been used since the last call, once everything has come to rest. */
  async used(): Promise<Usage> {
    do await until('the functions to rest', () => (this.assertRunning(), this.#busy === 0), 120_000)
    while (await pause(100).then(() => this.#busy > 0))
    const usage = this.#usage
    this.#usage = total()
    return usage
  }

  /** The next invocation of each is a cold start. */
  async retire(...names: Name[]): Promise<void> {
    const retired = names.flatMap((name) => this.#instances.get(name) ?? [])
    for (const name of names) this.#instances.delete(name)
    await Promise.all(retired.map((instance) => instance.stop()))
  }

  /** The schedule's invocation, without the resyncs that it queues. */
  async tick(): Promise<void> {
    await this.#invoke('resync', SCHEDULED)
  }

  resync(): Promise<void> {
    const Body = JSON.stringify({ cluster: 'bench', controller: 'cloudflare' })
    return this.#deliver({ MessageId: 'resync', Body, queue: 'resync', delay: 0 })
  }

  assertRunning(): void {
    if (this.#failure) throw this.#failure
  }

  async stop(): Promise<void> {
    await this.used()
    for (const timer of this.#delayed) clearTimeout(timer)
    await this.retire('webhook', 'worker', 'resync')
    await this.store.close()
  }

  #count(usage: Partial<Usage>): void {
    this.#usage = total([1, this.#usage], [1, usage])
  }

  #enqueue(message: Message): void {
    if (message.queue !== 'worker') return
    const deliver = () => {
      this.#deliver(message).catch((error: unknown) => (this.#failure ??= error as Error))
    }
    if (message.delay > 0) this.#delayed.add(setTimeout(deliver, message.delay))
    else deliver()
  }

  async #deliver(message: Message): Promise<void> {
    this.#busy++
    try {
      await this.network.delayed('queue', 'ReceiveMessage', () => Promise.resolve())
      const event = queueEvent([message])
      const reply = await this.#invoke<{ batchItemFailures: object[] }>(message.queue as Name, event)
      if (reply.batchItemFailures.length > 0) throw new Error(`The ${message.queue} refused ${message.Body}`)
      // Lambda receives each message, and deletes it.
      this.#count({ queueRequests: 2 })
    } finally {
      this.#busy--
    }
  }

  async #invoke<Reply>(name: Name, event: object): Promise<Reply> {
    const startedAt = performance.now()
    this.#busy++
    try {
      return await memoised(this.#instances, name, () => this.#launch(name)).invoke<Reply>(event)
    } finally {
      this.#busy--
      this.#count({ invocations: 1, seconds: (performance.now() - startedAt) / 1000 })
    }
  }
}
