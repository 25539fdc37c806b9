import {
  idOf,
  isTerminating,
  type DesiredState,
  type Place,
  type Records,
  type Report,
  type Resource,
  type ResourceRecord,
  type Step,
  type View,
} from '../../contract/index.ts'
import { faultOf } from '../../providers/failures.ts'
import {
  CLOUD_ENDPOINT,
  type CloudEndpointOutputs,
  type CloudEndpointSpec,
} from '../../providers/ngrok/cloud-endpoint-driver.ts'
import { isUrlTaken } from '../../providers/ngrok/errors.ts'
import { originOf, portOf } from '../../providers/ngrok/url.ts'
import { warning } from '../../support/conditions.ts'
import { digest } from '../../support/hash.ts'
import { cloudEndpointChains } from './chains.ts'
import { bad, good, progressEvents, unmet, type ConditionValue } from './conditions.ts'
import { metadataText, type CloudEndpoint } from './crds.ts'
import { DOMAIN_OBJECT } from './domain-object-driver.ts'
import {
  cloudEndpointAt,
  endpointReport,
  inputsOf,
  leavingEndpoint,
  mustWait,
  obstacleIn,
  stillServing,
  withheld,
  type Inputs,
  type Setup,
} from './endpoint.ts'
import { inheritedEndpoint } from './inheritance.ts'
import { CLOUD } from './kinds.ts'
import { failureProblem, failureProblems } from './problems.ts'
import { provenanceOf } from './provenance.ts'
import { domainSteps, leftBehind, onceReserved } from './upcoming.ts'

type EndpointRecord = ResourceRecord<CloudEndpointOutputs>

const FAILED = 'CloudEndpointCreationFailed'

function resourceFor(object: CloudEndpoint, { domain, policy }: Inputs): Resource {
  const { url = '', description = '', metadata, bindings = [], poolingEnabled: pooling = false } = object.spec ?? {}
  const explicit = [
    ...(object.spec?.bindings?.length === 0 ? ['bindings'] : []),
    ...(object.spec?.poolingEnabled === false ? ['pooling'] : []),
  ]
  const spec: CloudEndpointSpec = {
    ...{ url, description, bindings, pooling },
    metadata: metadataText(metadata),
    policy: policy.rules ?? {},
    explicit: explicit.length > 0 ? explicit : undefined,
  }
  return { ...cloudEndpointAt(object, url), spec, needs: domain.resources.map(idOf) }
}

function hostAndPort(url: string | undefined): string | undefined {
  const origin = originOf(url ?? '')
  return origin && `${origin.host}:${portOf({ ...origin, scheme: origin.scheme ?? 'https' }) ?? ''}`
}

/** What is being replaced serves until its successor exists, unless it holds the very port that the successor needs. */
function predecessors(object: CloudEndpoint, successor: Resource, known: EndpointRecord[]): EndpointRecord[] {
  const record = known.find(({ name }) => name === successor.name)
  if (record?.state === 'active') return []
  const isInTheWay = ({ outputs }: EndpointRecord) =>
    isUrlTaken(record?.failure?.reason) && hostAndPort(outputs.url) === hostAndPort(object.spec?.url)
  return known.filter((other) => other !== record && !isInTheWay(other))
}

function outcomeOf(object: CloudEndpoint, resource: Resource, record: ResourceRecord | undefined): ConditionValue {
  const applied = record?.state === 'active' && record.specHash === digest(resource.spec)
  // A call that merely failed says nothing about an endpoint that works.
  if (applied && (faultOf(record)?.kind ?? 'retry') === 'retry')
    return good('CloudEndpointCreated', 'The endpoint exists at ngrok')
  const problem = failureProblem(object, record)
  return problem ? unmet(FAILED, problem) : bad('Pending', record?.failure?.message ?? 'Waiting for ngrok')
}

/** An id that the operator left in status stays until ngrok has said that it is gone. */
function identity(record: ResourceRecord | undefined, known: ResourceRecord[]): object {
  const outputs = [record, ...known].map((each): CloudEndpointOutputs => each?.outputs ?? {})
  const live = outputs.find(({ id }) => id)
  if (live) return { id: live.id, assignedURL: live.url }
  return outputs.some(({ intent }) => intent) ? { id: null, assignedURL: null } : {}
}

function reporter(object: CloudEndpoint, inputs: Inputs, resource: Resource | undefined, now: number) {
  return (records: Records, allSteps: Step[], before: ResourceRecord[]): Report[] => {
    const known = records.ofType(CLOUD_ENDPOINT)
    const record = resource && records.get(idOf(resource))
    const problem = obstacleIn(inputs)
    const unsent = problem ? bad(FAILED, withheld(problem)) : bad('Pending', 'Waiting for the Domain to be reserved')
    const finding = resource ? outcomeOf(object, resource, record) : unsent
    const code = record?.failure?.reason
    const publication = { condition: 'CloudEndpointCreated', active: 'CloudEndpointActive', finding, code } as const
    const { status, problems } = endpointReport(object, inputs, publication, now)

    const steps = allSteps.filter(({ type }) => type === CLOUD_ENDPOINT)
    const { id: lost }: CloudEndpointOutputs = before.find(({ name }) => name === record?.name)?.outputs ?? {}
    const loss = lost && lost !== record?.outputs.id ? [warning('EndpointNotFound', `ngrok no longer has ${lost}`)] : []
    return [
      {
        kind: CLOUD,
        object,
        status: { ...status, ...identity(record, known) },
        problems: [...problems, ...failureProblems(object, known)],
        events: [...loss, ...progressEvents(steps, CLOUD.kind)],
      },
    ]
  }
}

export async function cloudEndpointState(view: View, { namespace, name }: Place, setup: Setup): Promise<DesiredState> {
  const { kube, records, now } = view
  const object = await kube.get<CloudEndpoint>(CLOUD, namespace, name)
  if (!object) return { resources: [] }
  const inherited = await inheritedEndpoint(view, object, setup.api)
  if (isTerminating(object)) return { ...leavingEndpoint(CLOUD, object, CLOUD_ENDPOINT), resources: inherited }
  const subjects = [{ kind: CLOUD, object, managed: true, derived: !!provenanceOf(object) }]
  if (inherited.length > 0) return { resources: inherited, subjects }

  const inputs = await inputsOf(view, object, setup)
  const { domain } = inputs
  const known = records.ofType(CLOUD_ENDPOINT)
  const wanted = obstacleIn(inputs) ? undefined : resourceFor(object, inputs)
  const resource = mustWait(domain, known) ? undefined : wanted
  const own = resource
    ? [resource, ...stillServing(predecessors(object, resource, known))]
    : stillServing([...known, ...records.ofType(DOMAIN_OBJECT)])
  return {
    resources: [...domain.resources, ...own],
    subjects,
    upcoming: [
      ...(await domainSteps(view, domain, setup)),
      ...(wanted && !resource ? onceReserved(view, [wanted]) : []),
      ...(wanted ? leftBehind(view, [CLOUD_ENDPOINT, DOMAIN_OBJECT], [...domain.resources, wanted]) : []),
    ],
    report: reporter(object, inputs, resource, now),
    hosts: cloudEndpointChains(object, inputs, resource),
  }
}
