import {
  ABSENT,
  apiVersionOf,
  clusterType,
  isTerminating,
  placeFrom,
  type Address,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Outputs,
} from '../../contract/index.ts'
import { hostName } from '../../providers/ngrok/url.ts'
import { eachAlone } from '../../support/batches.ts'
import type { Domain } from './crds.ts'
import { DOMAIN } from './kinds.ts'

/** The Domain object that an endpoint's URL calls for, named `namespace/name`. */
export const DOMAIN_OBJECT = 'ngrok-domain-object'

export const domainObjectType = clusterType(DOMAIN_OBJECT, 'dns', (name) => ({
  label: DOMAIN.kind,
  object: { kind: DOMAIN.kind, ...placeFrom(name) },
}))

/** Holds the host of a Domain that we made for an endpoint. Taking it off keeps the Domain from being cleaned up. */
const IMPLIED_ANNOTATION = 'gatehouse.dev/implied-by-endpoints'

export interface DomainObjectSpec {
  host: string
  reclaimPolicy: string
  labels: Record<string, string>
}

export const domainAddress = (resourceName: string): Address => ({ kind: DOMAIN, ...placeFrom(resourceName) })

const missingLabels = ({ metadata }: Domain, { labels }: DomainObjectSpec) =>
  Object.entries(labels).filter(([label]) => metadata.labels?.[label] === undefined)

/** Of the endpoints in a plan that lack the same Domain, one will make it, and the others will find it there. */
export async function willMake(context: Context, resourceName: string): Promise<boolean> {
  const { key, sweeping } = context
  return !sweeping || (await context.once(`${DOMAIN_OBJECT}/${resourceName}`, () => Promise.resolve(key))) === key
}

async function observe(
  { name, spec, record }: Item<DomainObjectSpec>,
  context: Context,
): Promise<Observation<Outputs, Domain>> {
  const at = domainAddress(name)
  const live = await context.kube.get<Domain>(DOMAIN, at.namespace, at.name)
  if (!live)
    return !spec || (await willMake(context, name)) ? ABSENT : { ownership: 'adoptable', matches: true, outputs: {} }
  const host = spec?.host ?? record?.hosts?.[0]
  const ours = live.metadata.annotations?.[IMPLIED_ANNOTATION] === host && hostName(live.spec?.domain ?? '') === host
  // One that is being deleted is made again when it has gone, which wakes us.
  const matches = !spec || isTerminating(live) || missingLabels(live, spec).length === 0
  const detail = matches ? undefined : 'it lacks our labels'
  return { ownership: ours ? 'ours' : spec ? 'adoptable' : 'foreign', matches, detail, outputs: {}, live }
}

async function apply(operation: Operation<DomainObjectSpec, Outputs, Domain>, { kube }: Context): Promise<Outcome> {
  const at = domainAddress(operation.name)
  if (operation.action === 'create') {
    const { host, reclaimPolicy, labels } = operation.spec
    const metadata = { name: at.name, labels, annotations: { [IMPLIED_ANNOTATION]: host } }
    // Unlike an apply, this cannot overwrite a Domain that someone else has just made.
    await kube.create(at, {
      apiVersion: apiVersionOf(DOMAIN),
      kind: DOMAIN.kind,
      metadata,
      spec: { domain: host, reclaimPolicy },
    })
    return { outputs: {} }
  }
  const live = operation.found.live as Domain
  if (operation.action === 'delete') {
    await kube.delete(at, live.metadata.uid)
    return 'gone'
  }
  await kube.patch(at, { metadata: { labels: Object.fromEntries(missingLabels(live, operation.spec)) } })
  return { outputs: {} }
}

/** Many endpoints and the user share a Domain, so it is only ever created and labelled, never applied. */
export const domainObjectDriver: Driver<DomainObjectSpec, Outputs, Domain> = {
  ...domainObjectType,
  observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
  apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
}
