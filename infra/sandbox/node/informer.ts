import { createInterface } from 'node:readline'
import { setTimeout as pause } from 'node:timers/promises'
import type { Kind, KubeObject } from '../../../lib/contract/index.ts'
import { pathOf } from '../../../lib/kube/api.ts'
import type { Kubectl } from '../kubectl.ts'

const RETRY_AFTER = 200

/** A copy of every object of one kind, which a watch keeps up to date. */
export class Informer<T extends KubeObject> {
  /** By UID. */
  readonly objects = new Map<string, T>()

  constructor(
    private readonly kubectl: Kubectl,
    private readonly kind: Kind,
  ) {}

  /** Calls back after each change, until it is stopped. It lists again whenever the watch ends. */
  async run(onChange: () => void, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) await this.#listAndWatch(onChange, stop).catch(() => pause(RETRY_AFTER))
  }

  async #listAndWatch(onChange: () => void, stop: AbortSignal): Promise<void> {
    const { api } = this.kubectl
    const path = pathOf(this.kind)
    const { items, metadata } = await api.request<{ items: T[]; metadata: { resourceVersion: string } }>({ path })
    this.objects.clear()
    for (const object of items) this.objects.set(object.metadata.uid, object)
    onChange()

    const { body } = await api.open({ path, query: { watch: 'true', resourceVersion: metadata.resourceVersion } }, stop)
    try {
      for await (const line of createInterface(body)) {
        const { type, object } = JSON.parse(line) as { type?: string; object: T }
        if (type === 'DELETED') this.objects.delete(object.metadata.uid)
        else if (type === 'ADDED' || type === 'MODIFIED') this.objects.set(object.metadata.uid, object)
        else throw new Error(`The watch has failed: ${line}`)
        onChange()
      }
    } finally {
      body.on('error', () => undefined).destroy()
    }
  }
}
