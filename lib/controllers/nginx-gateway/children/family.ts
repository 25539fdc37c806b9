import {
  isControlledBy,
  type Kind,
  type KubeObject,
  type Metadata,
  type Resource,
  type View,
} from '../../../contract/index.ts'
import { childResource } from '../../../kube/children.ts'
import type { Manifest, ResourceOptions } from '../../../kube/object-driver.ts'
import type { GatewaySpec } from '../../../routes/gateway-api/gateway-schema.ts'
import { sha256 } from '../../../support/hash.ts'
import type { Settings } from '../settings.ts'
import type { Port } from '../site.ts'

export type Facts = Pick<View, 'kube' | 'records'>

const LONGEST_NAME = 63
const GATEWAY_NAME = 'gateway.networking.k8s.io/gateway-name'
export const INSTANCE = 'app.kubernetes.io/instance'
const MANAGED_BY = 'app.kubernetes.io/managed-by'

const cut = (text: string, length: number): string => text.slice(0, length).replace(/[-.]+$/, '')

/** `a-b`, shortened as NGINX Gateway Fabric shortens it, so that its objects are found under their names. */
export function childName(a: string, b: string): string {
  const whole = `${a}-${b}`
  if (whole.length <= LONGEST_NAME) return whole
  const hash = sha256(whole).slice(0, 8)
  const room = LONGEST_NAME - `-${hash}-${b}`.length
  return room > 0 ? `${cut(a, room)}-${hash}-${b}` : `${cut(whole, LONGEST_NAME - 9)}-${hash}`
}

export const portName = ({ port, protocol }: Port): string => `port-${port}${protocol === 'UDP' ? '-udp' : ''}`

/** What the objects of one Gateway have in common. */
export class Family {
  readonly name: string
  readonly namespace: string
  readonly selector: Record<string, string>
  readonly labels: Record<string, string>
  readonly annotations: Record<string, string>

  constructor(
    readonly gateway: KubeObject,
    infrastructure: GatewaySpec['infrastructure'],
    { gatewayClass, instance }: Settings,
  ) {
    const { name, namespace = '' } = gateway.metadata
    const named = { [GATEWAY_NAME]: name }
    const fitsALabel = name.length <= LONGEST_NAME
    this.name = childName(name, gatewayClass)
    this.namespace = namespace
    this.selector = {
      'app.kubernetes.io/name': this.name,
      [INSTANCE]: instance,
      [MANAGED_BY]: childName(instance, gatewayClass),
      ...(fitsALabel && named),
    }
    this.labels = { ...infrastructure?.labels, ...this.selector }
    this.annotations = { ...infrastructure?.annotations, ...(!fitsALabel && named) }
  }

  /** Unlike the other names, a Service's starts with a letter and has no dots. */
  get serviceName(): string {
    if (/^[a-z][^.]*$/.test(this.name)) return this.name
    return childName(`gw-${this.name.replaceAll('.', '-')}`, sha256(this.name).slice(0, 8))
  }

  metadata(name = this.name): Metadata {
    const { namespace, labels, annotations } = this
    return { name, namespace, labels, annotations }
  }

  /** Whether NGINX Gateway Fabric made it for this very Gateway, with the selector that we would give it. */
  mayAdopt(live: KubeObject): boolean {
    return (
      isControlledBy(live, this.gateway.metadata.uid) &&
      live.metadata.labels?.[MANAGED_BY] === this.selector[MANAGED_BY]
    )
  }

  child(kind: Kind, manifest: Manifest, options: ResourceOptions = {}): Resource {
    return childResource(this.gateway, kind, manifest, { adopt: (live) => this.mayAdopt(live), ...options })
  }
}
