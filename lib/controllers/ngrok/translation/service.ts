// The key of one LoadBalancer Service.
import {
  idOf,
  isControlledBy,
  isLive,
  isTerminating,
  kept,
  linkTo,
  placeOf,
  refTo,
  type Chain,
  type DesiredState,
  type Place,
  type Reader,
  type Records,
  type Report,
  type Resource,
  type View,
} from '../../../contract/index.ts'
import { SERVICE } from '../../../kube/kinds.ts'
import type { Service } from '../../../kube/objects.ts'
import { ADDRESS, addressType, type AddressSpec } from '../../../providers/ngrok/address-driver.ts'
import { originOf, portOf } from '../../../providers/ngrok/url.ts'
import { backendLink } from '../../../routes/backend-probe.ts'
import { all } from '../../../support/batches.ts'
import { oldestFirst } from '../../../support/conditions.ts'
import { later } from '../../../support/upcoming.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import type { Setup } from '../endpoint.ts'
import { hasOurFinalizer } from '../kinds.ts'
import { warningsIn } from '../problems.ts'
import { keyFor, routing } from '../routing.ts'
import { annotationOf } from './annotations.ts'
import { computedUrl, computedUrlType } from './computed-url.ts'
import { endpointName, isTheOperators, keyOf, listEndpoints, nameOf } from './endpoint-object-driver.ts'
import { honours, hostOf, isInternalEndpoint } from './generated.ts'
import { addressFor, failureOf, troubleWith, unpublishedLinks, writtenLinks, type Involved } from './outcome.ts'
import { endpointId, rollOut } from './rollout.ts'
import { endpointsFor, isOfOurClass, parseService, readService, type ServiceSource } from './service-source.ts'

const addressId = (place: { namespace?: string; name: string }) => idOf({ type: ADDRESS, name: placeOf(place) })

const keyAt = (place: { namespace?: string; name: string }): string => `${routing.name}/${keyFor(SERVICE, place)}`

/** The endpoints that we or the operator have generated for the Service. */
export async function generatedFor(kube: Reader, place: Place, service?: Service): Promise<Endpoint[]> {
  const isInherited = (live: Endpoint) =>
    !!service && isTheOperators(live) && isControlledBy(live, service.metadata.uid)
  const endpoints = await listEndpoints(kube, place.namespace)
  return endpoints.filter((live) => keyOf(live) === keyAt(place) || isInherited(live)).sort(oldestFirst)
}

function reservation({ service }: ServiceSource, front: Endpoint | undefined, { records }: View, { settings }: Setup) {
  const { id, created } = records.get(addressId(service.metadata))?.outputs ?? {}
  const isRetained = settings.defaultDomainReclaimPolicy === 'Retain' || (id && !created)
  const tcp = (url?: string) => (url?.startsWith('tcp://') ? url : undefined)
  return {
    ...{ type: ADDRESS, name: placeOf(service.metadata), owner: refTo(service) },
    spec: { inUse: tcp(front?.spec?.url), noted: tcp(annotationOf(service, 'computed-url')?.value) },
    removal: isRetained ? 'retain' : 'soft',
  } satisfies Resource<AddressSpec>
}

/** Whether a Service or an endpoint asks for this URL. The endpoints generated for the Service at `holder` do not count. */
export async function isPinned(kube: Reader, url: string, holder?: Place): Promise<boolean> {
  const [services, endpoints] = await all([kube.list<Service>(SERVICE), listEndpoints(kube)])
  return (
    services.some((service) => annotationOf(service, 'url') && parseService(service).url === url) ||
    endpoints.some((live) => live.spec?.url === url && (!holder || keyOf(live) !== keyAt(holder)))
  )
}

/** An address that someone has since written into a URL is theirs. It is marked as retained before it is let go. */
async function handedOver({ kube, records }: View, place: Place): Promise<Resource<AddressSpec>[]> {
  const record = records.get(addressId(place))
  const url = record?.outputs.url
  if (!record || !url || record.removal === 'retain' || !(await isPinned(kube, url, place))) return []
  return [{ type: ADDRESS, name: record.name, owner: record.owner, spec: null, removal: 'retain' }]
}

async function leavingState(view: View, place: Place, setup: Setup, service?: Service): Promise<DesiredState> {
  const isOurs = !!service && isOfOurClass(service, setup.settings.ingress)
  const generated = await generatedFor(view.kube, place, service)
  const abandoned = service && isOurs ? generated.map((live) => ({ live, owner: service })) : []
  const rollout = await rollOut(view, setup, { endpoints: [], retained: [], abandoned }, generated)
  const subjects =
    service && hasOurFinalizer(service) ? [{ kind: SERVICE, object: service, managed: false, foreign: !isOurs }] : []
  // The API server clears the status of a Service that changes its type, but not of one that the settings have dropped.
  const withdrawn = subjects
    .filter(({ object }) => !isTerminating(object) && object.status?.loadBalancer?.ingress?.length)
    .map(({ kind, object }) => ({ kind, object, status: { loadBalancer: { ingress: null } } }))
  return {
    ...{ ...rollout, subjects },
    resources: [...rollout.resources, ...(await handedOver(view, place))],
    report: (_records, _steps, before) => (before.some(({ origin }) => origin) ? withdrawn : []),
  }
}

/** How far the Service has got. */
interface Progress {
  host: string
  endpoints: Involved[]
}

async function statusFor(kube: Reader, service: Service, { endpoints }: Progress): Promise<object> {
  const front = endpoints.find(({ live }) => live && !isInternalEndpoint(live))?.live
  const origin = originOf(front?.spec?.url ?? '')
  const port = origin && portOf(origin)
  const announced = service.status?.loadBalancer?.ingress?.filter(({ ports }) => ports?.[0]?.port === port)
  const hostname = front && (await addressFor(kube, front, announced))
  return { loadBalancer: { ingress: hostname ? [{ hostname, ports: [{ port, protocol: 'TCP' }] }] : null } }
}

function reportOn({ service, problems }: ServiceSource, { host, endpoints }: Progress, records: Records): Report {
  const ids = [addressId(service.metadata), ...endpoints.map(({ name }) => endpointId(name))]
  const troubles = [
    ...ids.flatMap((id: string) => failureOf(service, records.get(id))),
    ...endpoints.flatMap(({ live }) => troubleWith(service, host, live)),
  ]
  return {
    kind: SERVICE,
    object: service,
    problems: [...problems, ...troubles].map((it) => ({ ...it, hosts: [host] })),
  }
}

function chainOf(source: ServiceSource, { host, endpoints }: Progress, records: Records): Chain {
  const { service, options, refusal, url, port, problems } = source
  const { namespace = '', name } = service.metadata
  const written = writtenLinks(service, options, refusal, endpoints.length > 0)
  const chain = { host, object: service, links: written, warnings: warningsIn(problems) }
  if (refusal) return chain
  const record = records.get(addressId(service.metadata))
  const address = linkTo(addressType, record?.outputs.url ?? `for ${placeOf(service.metadata)}`, record)
  const unpublished = unpublishedLinks(endpoints, records)
  return {
    ...chain,
    links: [...written, backendLink({ namespace, name, port }), ...(url ? [] : [address]), ...unpublished],
  }
}

type Publication = Pick<DesiredState, 'resources' | 'upcoming' | 'dueAt'> & Progress

const frontIn = (generated: Endpoint[]): Endpoint | undefined => generated.find((live) => !isInternalEndpoint(live))

/** While the Service is refused, or has no address yet, it keeps what it has. */
async function unwritten(view: View, setup: Setup, source: ServiceSource, generated: Endpoint[]): Promise<Publication> {
  const { records } = view
  const { service, refusal } = source
  const { namespace = '', name } = service.metadata
  const front = frontIn(generated)
  // Until it has an address, its name in the cluster is the only one that it can be listed under.
  const host = front ? hostOf(front) : (originOf(source.url ?? '')?.host ?? '') || `${name}.${namespace}.svc`
  const staying = front && honours(front, source) ? generated : []
  const postponed = refusal ? [] : endpointsFor(source, { url: 'tcp://', host }, generated)
  const retained = staying.map((live) => ({ live, owner: service }))
  const { resources, upcoming } = await rollOut(
    view,
    setup,
    { endpoints: [], postponed, retained, abandoned: [] },
    generated,
  )

  const asBefore = [...records.ofType(ADDRESS), ...records.ofType(computedUrlType.type)].filter(isLive).map(kept)
  const annotation = computedUrl(service, '')
  const noting = later(records.get(idOf(annotation)) ? 'update' : 'adopt', annotation, 'once the address is reserved')
  return {
    host,
    endpoints: staying.map((live) => ({ name: nameOf(live), live })),
    resources: [...(refusal ? [] : [reservation(source, front, view, setup)]), ...resources, ...asBefore],
    upcoming: refusal ? upcoming : [...upcoming, noting],
  }
}

async function publishedAt(
  url: string,
  view: View,
  setup: Setup,
  source: ServiceSource,
  generated: Endpoint[],
): Promise<Publication> {
  const { service } = source
  const { namespace = '', name } = service.metadata
  const host = originOf(url)?.host ?? ''
  const needs = source.url ? [] : [addressId(service.metadata)]
  const endpoints = endpointsFor(source, { url, host }, generated).map((it) =>
    it.provenance.internal ? it : { ...it, needs },
  )
  const abandoned = generated.map((live) => ({ live, owner: service }))
  const rollout = await rollOut(view, setup, { endpoints, retained: [], abandoned }, generated)
  const address = source.url
    ? await handedOver(view, { namespace, name })
    : [reservation(source, frontIn(generated), view, setup)]
  return {
    ...{ ...rollout, host },
    endpoints: endpoints
      .map(endpointName)
      .map((it) => ({ name: it, live: generated.find((live) => nameOf(live) === it) })),
    resources: [...address, ...rollout.resources, computedUrl(service, url)],
  }
}

export async function serviceState(view: View, place: Place, setup: Setup): Promise<DesiredState> {
  const { kube, records } = view
  const service = await kube.get<Service>(SERVICE, place.namespace, place.name)
  if (!service || isTerminating(service) || !isOfOurClass(service, setup.settings.ingress))
    return leavingState(view, place, setup, service)

  const [source, generated] = await all([readService(kube, service), generatedFor(kube, place, service)])
  const url = source.url ?? records.get(addressId(place))?.outputs.url
  const { host, endpoints, ...state } = await (url && !source.refusal
    ? publishedAt(url, view, setup, source, generated)
    : unwritten(view, setup, source, generated))
  const progress = { host, endpoints }
  const status = await statusFor(kube, service, progress)
  return {
    ...state,
    subjects: [{ kind: SERVICE, object: service, managed: true }],
    report: (final) => [{ ...reportOn(source, progress, final), status }],
    hosts: (final) => [chainOf(source, progress, final)],
  }
}
