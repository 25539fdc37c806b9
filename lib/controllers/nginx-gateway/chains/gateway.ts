// What a request to each host passes: the Gateway, its pods and address, a listener, the route and its backends.
import { X509Certificate } from 'node:crypto'
import {
  causeFrom,
  idOf,
  isTerminating,
  linkTo,
  linkUnless,
  objectLink,
  pending,
  placeOf,
  refName,
  refTo,
  type Chain,
  type KubeObject,
  type Link,
  type Problem,
  type Records,
  type ResourceType,
} from '../../../contract/index.ts'
import { asksForAcme } from '../../../providers/certificate.ts'
import { attachedHosts } from '../../../routes/gateway-api/attachment.ts'
import type { Certificate } from '../../../routes/gateway-api/certificates.ts'
import { ANY_HOST, intersect } from '../../../routes/gateway-api/hostnames.ts'
import { servesHosts } from '../../../routes/gateway-api/kinds.ts'
import {
  isAccepted,
  isValid,
  terminatesTls,
  transportOf,
  usesSni,
  type Listener,
} from '../../../routes/gateway-api/listeners.ts'
import { ROUTE_STATUS_TYPES, routeStatusOf } from '../../../routes/gateway-api/route-status.ts'
import { fieldOf } from '../../../routes/gateway-api/spec.ts'
import { hostsIn } from '../../../routes/problems.ts'
import { groupBy, memoised, unique } from '../../../support/collections.ts'
import { widerThan } from '../../../support/names.ts'
import { unhonouredIn, type Assessment } from '../assess.ts'
import type { Gated, Route } from '../routes.ts'
import { namedHosts } from './orphans.ts'
import { gatewayLinks } from './pods.ts'

function listenerLinks(listener: Listener, leafOf: (certificate: Certificate) => X509Certificate): Link[] {
  const { name, protocol, port, kinds, closed, refusal, conflict, unresolved, certificates, tls } = listener
  const own = { stage: 'object', label: `${protocol} listener`, name: `${name}:${port}` } as const
  const problem = refusal ?? closed ?? conflict ?? (kinds.length > 0 ? undefined : unresolved)
  if (problem || !terminatesTls(listener)) return [linkUnless(own, problem)]
  const certificate = { stage: 'certificate', label: 'Certificate' } as const
  const secrets = tls?.certificateRefs?.map((ref) => ref.name).join(', ') ?? ''
  if (!isValid(listener)) {
    // The certificate's own chain says how its order stands, and fails if that does.
    const isComing = unresolved?.code === 'InvalidCertificateRef' && asksForAcme(listener.owner)
    const coming = isComing && {
      ...pending(`${unresolved.message}. A certificate from ACME is awaited`),
      fix: "Look at the Gateway's Events, and check that certificates.acme is set",
    }
    const link = { ...certificate, name: secrets }
    return [linkUnless(own), coming ? linkUnless(link, coming, 'waiting') : linkUnless(link, unresolved)]
  }
  const expiring = (one: Certificate): Link => {
    return { ...certificate, name: one.secret, state: 'ready', expiresAt: Date.parse(leafOf(one).validTo) }
  }
  return [linkUnless(own), ...certificates.map(expiring)]
}

/** nginx gives a request to the listener with the narrowest hostname, whichever routes that one has. */
function shadowing(host: string, attached: Listener[], listeners: Listener[]): Listener | undefined {
  const narrowest = (port: number) =>
    [host, ...widerThan(host)].flatMap((name) =>
      listeners.filter((it) => isAccepted(it) && transportOf(it) === 'TCP' && it.port === port && it.hostname === name),
    )[0]
  return attached.flatMap(({ port }) => narrowest(port) ?? []).find((winner) => !attached.includes(winner))
}

const shadowed = (host: string, { name }: Listener) => ({
  code: 'ListenerShadowed',
  message: `Requests for ${host} go to the listener ${name}, to which the route is not attached`,
  fix: `Attach the route to the listener ${name}`,
})

const gateLink = ({ problem, isWaiting }: Gated, host: string): Link =>
  linkUnless({ stage: 'policy', label: 'Login', name: host }, problem, isWaiting ? 'waiting' : 'failing')

const linksOf = (owner: KubeObject, links: Link[]): Link[] =>
  links.map((link) => ({ ...link, object: refName(refTo(owner)) }))

/** Builds the chains of one Gateway, and works out what they share only once. */
class Chains {
  readonly #shared: Link[]
  readonly #byListener = new Map<Listener, Link[]>()
  readonly #leaves = new Map<string, X509Certificate>()

  constructor(
    private readonly assessment: Assessment,
    private readonly records: Records,
  ) {
    this.#shared = linksOf(assessment.gateway, gatewayLinks(assessment, records))
  }

  /** The hostnames that the Gateway and its ListenerSets name themselves. Nothing need be routed under a wildcard. */
  ofListeners(): Chain[] {
    const { gateway, listeners, sets } = this.assessment
    const warnings = unhonouredIn(this.assessment).map(({ message }) => message)
    const byOwner = groupBy(listeners, ({ owner }) => owner)
    const owners = [{ object: gateway, refusal: undefined }, ...sets]
    return owners.flatMap(({ object, refusal }) =>
      hostsIn(object).map((host) => {
        const own = (byOwner.get(object) ?? []).filter(({ hostname }) => hostname === host)
        const unrouted = {
          code: 'NoRoute',
          message: `No route for ${host} is attached to the Gateway ${placeOf(gateway.metadata)}`,
          fix: 'Attach a route, or remove the listener',
        }
        const first = object === gateway ? [] : [linkUnless(objectLink(object), refusal)]
        const links = [...first, ...this.#shared, ...own.flatMap((listener) => this.#of(listener))]
        return { host, object, links, warnings, unrouted: host.startsWith('*') ? undefined : unrouted }
      }),
    )
  }

  ofRoute(route: Route): Chain[] {
    const { gateway, rejection, obstacle } = this.assessment
    const { object, attachments } = route
    const placed = attachments.flatMap(({ to }) => to)
    const attached = attachedHosts(route)
    // While the Gateway keeps its last configuration, its listeners say nothing about the route.
    const isFrozen = !!(rejection ?? obstacle)
    const refusal = isFrozen ? undefined : attachments.find((it) => it.refusal)?.refusal
    const unlistened = hostsIn(object).filter((host) => intersect(host, attached).length === 0 || attached.length === 0)
    const parents = fieldOf(object, 'parentRefs')
    const hasOtherParents = Array.isArray(parents) && parents.length > attachments.length
    const stray = attached.length === 0 ? namedHosts(object, isFrozen ? hostsIn(gateway) : []) : []
    return [
      ...[...attached, ...stray].map((host) => {
        const listeners = placed.filter(({ hosts }) => hosts.includes(host)).map(({ listener }) => listener)
        return this.#through(route, host, unique(listeners), isFrozen ? undefined : (refusal ?? route.dropped[0]))
      }),
      ...(attached.length === 0 || hasOtherParents ? [] : unlistened).map((host): Chain => {
        const message = `No listener of the Gateway ${placeOf(gateway.metadata)} that takes the route covers ${host}`
        const unrouted = { code: 'NoMatchingListenerHostname', message, fix: 'Add a listener, or remove the hostname' }
        return { host, object, links: [linkUnless(objectLink(object))], unrouted }
      }),
    ]
  }

  #through(route: Route, host: string, listeners: Listener[], problem?: Problem): Chain {
    const { object, links, ignored, gated, paths } = route
    const status = routeStatusOf(object)
    const { name } = status
    const shadow = shadowing(host, listeners, this.assessment.listeners)
    const { type, label } = linkTo(
      ROUTE_STATUS_TYPES.find((it) => it.type === status.type) as ResourceType,
      name,
      this.records.get(idOf(status)),
    )
    // Its record is only the route's status. The rules are in the pods' configuration, which has a link of its own.
    const routed = linkUnless({ stage: 'route', label, name }, shadow && shadowed(host, shadow))
    const uncovered = listeners.filter(
      ({ certificates }) => certificates.length > 0 && !certificates.some((one) => this.#covers(one, host)),
    )
    const https = listeners.some((it) => usesSni(it) && isValid(it) && !uncovered.includes(it))
    return {
      ...{ host, object },
      // A route that is being deleted is nothing to move a host to, or to ask of another cluster.
      serves: listeners.length > 0 && !isTerminating(object) ? { paths, https } : undefined,
      links: [
        problem
          ? { ...objectLink(object), state: 'failing', cause: causeFrom(problem) }
          : linkUnless(objectLink(object)),
        ...(gated?.hosts.includes(host) ? [gateLink(gated, host)] : []),
        ...links,
        ...this.#shared,
        ...listeners.flatMap((listener) => this.#of(listener)),
        ...(problem && listeners.length === 0 ? [] : [{ ...routed, type }]),
      ],
      warnings: [
        ...ignored.map(({ message }) => message),
        ...uncovered.map((listener) => `No certificate of the listener ${listener.name} is valid for ${host}`),
      ],
    }
  }

  #covers(certificate: Certificate, host: string): boolean {
    // Only a wildcard in the certificate matches a label that nobody would choose.
    return host === ANY_HOST || this.#leafOf(certificate).checkHost(host.replace('*', 'any-label')) !== undefined
  }

  #leafOf = ({ secret, cert }: Certificate): X509Certificate =>
    memoised(this.#leaves, secret, () => new X509Certificate(cert))

  #of(listener: Listener): Link[] {
    return memoised(this.#byListener, listener, () => linksOf(listener.owner, listenerLinks(listener, this.#leafOf)))
  }
}

export function gatewayChains(assessment: Assessment, records: Records): Chain[] {
  const chains = new Chains(assessment, records)
  return [
    ...assessment.routes.flatMap((route) => (servesHosts(route.object) ? chains.ofRoute(route) : [])),
    ...chains.ofListeners(),
  ]
}
