import type { Kind, Place, Routing } from '../../contract/index.ts'
import { DEPLOYMENT, INGRESS, INGRESS_CLASS, SECRET, SERVICE } from '../../kube/kinds.ts'
import { KINDS } from './kinds.ts'

/** Each object is a key of its own, such as `domains/shop/shop-example-com`. */
export const keyFor = (kind: Kind, { namespace = '', name }: { namespace?: string; name: string }): string =>
  `${kind.resource}/${namespace}/${name}`

/** Takes a key's name, with or without the controller's in front. */
export function objectOf(key: string): Place & { kind?: Kind } {
  const [resource, namespace = '', name = ''] = key.split('/').slice(-3)
  return { kind: [...KINDS, SERVICE].find((kind) => kind.resource === resource), namespace, name }
}

/** Ingresses share hosts, and hosts share agents, so all the Ingresses of a cluster are one key. */
export const INGRESSES = 'ingresses'

const keyOfEach = (kind: Kind) => ({ kind, key: keyFor(kind, { namespace: '{namespace}', name: '{name}' }) })

export const routing = {
  name: 'ngrok',
  // Pods are read too, but a cluster has too many to be told of each. An agent that is not up is polled.
  watches: [...KINDS, SECRET, DEPLOYMENT],
  keys: KINDS.map(keyOfEach),
} as const satisfies Routing

/** With `ngrok.ingress`. */
export const translatingRouting: Routing = {
  ...routing,
  watches: [...routing.watches, INGRESS, INGRESS_CLASS, SERVICE],
  keys: [...routing.keys, keyOfEach(SERVICE), ...[INGRESS, INGRESS_CLASS].map((kind) => ({ kind, key: INGRESSES }))],
}
