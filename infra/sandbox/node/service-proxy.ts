import type { V1EndpointSlice, V1ServicePort } from '@kubernetes/client-node'
import { randomInt } from 'node:crypto'
import { placeOf } from '../../../lib/contract/index.ts'
import type { Service, Stored } from '../../../lib/kube/objects.ts'
import { SERVICE_NAME_LABEL } from '../../../lib/routes/endpoints.ts'
import { isLoopback } from '../../../lib/support/loopback.ts'
import { onLoopback } from '../relocation.ts'
import { FORWARDERS, type Address } from './forwarders.ts'

export type EndpointSlice = Stored<Partial<V1EndpointSlice>>

interface Rule {
  at: Address
  protocol: string
  targets: Address[]
}

function readyEndpoints(slices: EndpointSlice[], { name = '' }: V1ServicePort): Address[] {
  return slices.flatMap(({ ports, endpoints }) => {
    const port = ports?.find((candidate) => (candidate.name ?? '') === name)?.port
    const ready = endpoints?.filter(({ conditions }) => conditions?.ready !== false) ?? []
    const hosts = ready.flatMap(({ addresses }) => addresses.map(onLoopback)).filter(isLoopback)
    return port ? hosts.map((host) => ({ host, port })) : []
  })
}

function rulesFor({ metadata, spec, status }: Service, slices: EndpointSlice[]): Rule[] {
  const own = slices.filter(
    ({ metadata: { namespace, labels } }) =>
      placeOf({ namespace, name: labels?.[SERVICE_NAME_LABEL] ?? '' }) === placeOf(metadata),
  )
  const balancers = status?.loadBalancer?.ingress?.map(({ ip }) => ip) ?? []
  const hosts = [spec?.clusterIP, ...balancers].flatMap((host) => (host && isLoopback(host) ? [host] : []))
  return (spec?.ports ?? []).flatMap((servicePort) => {
    const { port, protocol = 'TCP' } = servicePort
    const targets = readyEndpoints(own, servicePort)
    return hosts.map((host) => ({ at: { host, port }, protocol, targets }))
  })
}

/**
 * Stands in for kube-proxy. It forwards each port of a Service's cluster IP and load balancer to a ready endpoint,
 * chosen at random. A port with no ready endpoint refuses connections.
 */
export class ServiceProxy {
  #rules = new Map<string, Rule>()
  readonly #listening = new Map<string, () => void>()

  async sync(services: Service[], slices: EndpointSlice[]): Promise<void> {
    const rules = services.flatMap((service) => rulesFor(service, slices)).filter(({ targets }) => targets.length > 0)
    this.#rules = new Map(rules.map((rule) => [`${rule.protocol} ${rule.at.host}:${rule.at.port}`, rule]))
    for (const [key, stop] of this.#listening) {
      if (this.#rules.has(key)) continue
      this.#listening.delete(key)
      stop()
    }
    for (const [key, { at, protocol }] of this.#rules) {
      const forward = FORWARDERS[protocol]
      if (forward && !this.#listening.has(key)) this.#listening.set(key, await forward(at, () => this.#pick(key)))
    }
  }

  /** Whether a new connection may still be sent to this loopback address. */
  leadsTo(address: string): boolean {
    return [...this.#rules.values()].some(({ targets }) => targets.some(({ host }) => host === address))
  }

  close(): Promise<void> {
    return this.sync([], [])
  }

  #pick(key: string): Address | undefined {
    const targets = this.#rules.get(key)?.targets
    return targets?.[randomInt(targets.length)]
  }
}
