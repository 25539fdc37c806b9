import { placeOf, type Reader } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { EMPTY_RULE, routeSpec, type HttpRoute, type ParentRef, type RuleSpec } from './api/route.ts'
import { readSpec, type Problem } from './api/schema.ts'
import { attach, refsTo, type Attachment } from './attachment.ts'
import { resolveBackend } from './backends.ts'
import { isAccepted, isValid, type Listener } from './listeners.ts'
import type { Attached } from './nginx/dispatch.ts'
import { compileRule, failing, type Choice } from './nginx/rules.ts'
import type { Server } from './nginx/servers.ts'

/** An HTTPRoute as one Gateway sees it. */
export interface Route {
  object: HttpRoute
  attachments: Attachment[]
  choices: Choice[]
  unresolved: Problem[]
  /** Why some of its rules are not served. */
  dropped: string[]
  /** Fields that are set and have no effect. */
  ignored: string[]
}

function extensionsIn({ filters = [], backendRefs = [] }: RuleSpec): Problem[] {
  return [...filters, ...backendRefs.flatMap((ref) => ref.filters ?? [])]
    .filter(({ type }) => type === 'ExtensionRef')
    .map(() => ({
      reason: 'InvalidKind',
      message: 'No kind of ExtensionRef filter is supported; its rule answers 500',
    }))
}

const unsupported = (refs: ParentRef[], message: string): Attachment[] =>
  refs.map((ref) => ({ ref, to: [], refusal: { reason: 'UnsupportedValue', message } }))

/** A refused route still answers these matches with 500, or its requests would reach a broader route unfiltered. */
export const refused = (route: Route, refusal: Problem, matches: Choice[]): Route => ({
  ...route,
  choices: matches.map(failing),
  attachments: route.attachments.map(({ ref, to }) => ({ ref, to: matches.length > 0 ? to : [], refusal })),
})

export const isRefused = ({ attachments }: Route): boolean => attachments.every(({ refusal }) => refusal)

async function readRoute(kube: Reader, object: HttpRoute, refs: ParentRef[], listeners: Listener[]): Promise<Route> {
  const reading = readSpec(routeSpec, object)
  const nothing = { object, choices: [], unresolved: [], dropped: [], ignored: [] }
  if (reading.error !== undefined) return { ...nothing, attachments: unsupported(refs, reading.error) }

  const { spec, ignored } = reading
  const rules = spec.rules.length > 0 ? spec.rules : [EMPTY_RULE]
  const backendRefs = rules.flatMap((rule) => rule.backendRefs ?? [])
  const [attachments, resolved] = await all([
    all(refs.map((ref) => attach(kube, object, spec.hostnames ?? [], ref, listeners))),
    all(backendRefs.map((ref) => resolveBackend(kube, object, ref))),
  ])
  const backends = new Map(backendRefs.map((ref, i) => [ref, resolved[i]]))
  const compiled = rules.map((rule) => compileRule(rule, (ref) => backends.get(ref) ?? { status: 500 }))
  const dropped = compiled.flatMap(({ problem }, i) => (problem ? [`spec.rules[${i}].${problem}`] : []))
  const unresolved = [...resolved.flatMap(({ problem }) => problem ?? []), ...rules.flatMap(extensionsIn)]
  const choices = compiled.flatMap((rule) => rule.choices)
  if (dropped.length < rules.length) return { object, attachments, choices, unresolved, dropped, ignored }
  const refusal = { reason: 'UnsupportedValue', message: dropped.join('; ') }
  return refused({ ...nothing, attachments, unresolved }, refusal, choices)
}

/** The routes that name the Gateway with this key, oldest first. */
export function readRoutes(kube: Reader, key: string, objects: HttpRoute[], listeners: Listener[]): Promise<Route[]> {
  const naming = objects.map((object) => ({ object, refs: refsTo(key, object) })).filter(({ refs }) => refs.length > 0)
  naming.sort((a, b) => oldestFirst(a.object, b.object))
  return all(naming.map(({ object, refs }) => readRoute(kube, object, refs, listeners)))
}

export function attachedTo(listener: Listener, routes: Route[]): Attached[] {
  return routes.flatMap(({ object, attachments, choices }) => {
    const hosts = attachments.flatMap(({ to }) => to.flatMap((it) => (it.listener === listener ? it.hosts : [])))
    return hosts.length > 0 ? [{ name: placeOf(object.metadata), hosts: unique(hosts), choices }] : []
  })
}

/** A listener whose certificate is missing keeps its server, so that its hostname does not fall to a wider one. */
export function serversFor(listeners: Listener[], routes: Route[]): Server[] {
  return listeners.filter(isAccepted).map((listener) => ({
    port: listener.port,
    hostname: listener.hostname,
    tls: listener.protocol === 'HTTPS',
    certificates: unique(listener.certificates.map(({ name }) => name)),
    routes: isValid(listener) ? attachedTo(listener, routes) : [],
  }))
}
