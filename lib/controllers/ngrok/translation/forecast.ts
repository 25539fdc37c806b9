// A generated endpoint is a key of its own. A plan does not write it, and so would miss all that this key will do.
import {
  apiVersionOf,
  idOf,
  KEEP,
  refTo,
  type Kind,
  type KubeObject,
  type Outputs,
  type Reader,
  type Records,
  type ResourceRecord,
  type Step,
  type Typed,
  type View,
} from '../../../contract/index.ts'
import { SECRET } from '../../../kube/kinds.ts'
import { addressFrom, OBJECT } from '../../../kube/object-driver.ts'
import { AGENT_ENDPOINT } from '../../../providers/ngrok/agent-endpoint-driver.ts'
import { groupBy } from '../../../support/collections.ts'
import { canonical, same } from '../../../support/hash.ts'
import { timestamp } from '../../../support/time.ts'
import { removalsOf, writesOf } from '../../../support/upcoming.ts'
import { agentEndpointState } from '../agent-endpoint.ts'
import { cloudEndpointState } from '../cloud-endpoint.ts'
import { DOMAIN_OBJECT, domainAddress, willMake } from '../domain-object-driver.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import type { Setup } from '../endpoint.ts'
import { AGENT, CLOUD } from '../kinds.ts'
import { PROVENANCE_ANNOTATION } from '../provenance.ts'
import { keyFor, routing } from '../routing.ts'
import type { Generated } from './generated.ts'

async function recordsOf(view: View, key: string): Promise<ResourceRecord[]> {
  const { context } = view
  const byKey = await context.once(`${context.key}/others`, async () =>
    groupBy(await view.otherRecords(), (it) => it.key.name),
  )
  return byKey.get(key) ?? []
}

/** What the endpoint's key would see, if the object had been written. */
function viewWith(view: View, kind: Kind, object: KubeObject, own: ResourceRecord[]): View {
  const { kube, context } = view
  const isIt = (...at: Parameters<Reader['get']>) => same(at, [kind, object.metadata.namespace, object.metadata.name])
  const records: Records = {
    get: <O extends Outputs>(id: Typed<O>) => own.find((it) => idOf(it) === id) as ResourceRecord<O> | undefined,
    ofType: <O extends Outputs>(type: Typed<O>) => own.filter((it) => it.type === type) as ResourceRecord<O>[],
  }
  const reader: Reader = {
    get: <T extends KubeObject>(...at: Parameters<Reader['get']>) =>
      isIt(...at) ? Promise.resolve(object as T) : kube.get<T>(...at),
    list: (of, options) => kube.list(of, options),
    serves: (of, subresource) => kube.serves(of, subresource),
    may: (rules, namespace) => kube.may(rules, namespace),
  }
  const key = `${routing.name}/${keyFor(kind, object.metadata)}`
  return { ...view, records, kube: reader, context: { ...context, key } }
}

/** A Domain that exists, or that another endpoint is going to make, is only adopted. */
async function withAdoption({ kube, context }: View, step: Step): Promise<Step> {
  if (step.type !== DOMAIN_OBJECT || step.action !== 'create') return step
  const { kind, namespace, name } = domainAddress(step.name)
  const isNew = !(await kube.get(kind, namespace, name)) && (await willMake(context, step.name))
  return isNew ? step : { ...step, action: 'adopt' }
}

/** The name of an agent's Secret ends in a hash of the endpoint's UID and URL, which a plan may not know yet. */
function withoutHash(step: Step): Step {
  const isSecret = step.type === OBJECT && addressFrom(step.name).kind.kind === SECRET.kind
  return isSecret && step.action === 'create' ? { ...step, name: step.name.replace(/[^-]+$/, '*') } : step
}

export async function stepsAfterWriting(
  view: View,
  setup: Setup,
  endpoint: Generated,
  live?: Endpoint,
): Promise<Step[]> {
  const { kind, namespace, name, spec, provenance, owner } = endpoint
  // The CRD of 0.21 keeps only one of a cloud endpoint's two copies of its policy.
  const comparable = ({ trafficPolicy: policy, ...rest }: Generated['spec']) => [
    rest,
    policy?.inline ?? (policy && 'policy' in policy && policy.policy),
  ]
  if (live?.spec && same(comparable(live.spec), comparable(spec))) return []
  const own = await recordsOf(view, keyFor(kind, endpoint))
  // Its key has yet to take it over, and has a plan of its own for that.
  if (live && !own.some(({ origin }) => origin)) return []

  const unwritten = { namespace, name, uid: '', resourceVersion: '', creationTimestamp: timestamp(view.now) }
  const metadata = { ...(live?.metadata ?? unwritten), annotations: { [PROVENANCE_ANNOTATION]: canonical(provenance) } }
  const object = { ...live, apiVersion: apiVersionOf(kind), kind: kind.kind, metadata, spec }
  const future = viewWith(view, kind, object, own)
  const { resources, upcoming = [] } = await (kind === AGENT ? agentEndpointState : cloudEndpointState)(
    future,
    { namespace, name },
    setup,
  )
  const written = resources.filter((resource) => resource.spec !== KEEP)
  const steps = writesOf(written, future.records, `once the ${kind.kind} ${name} is written`)
  const first = await Promise.all(steps.map((step) => withAdoption(future, step)))
  return [...first, ...upcoming].map((step) => ({ ...withoutHash(step), owner: refTo(owner) }))
}

export async function stepsAfterDeleting(view: View, { softDeleteGrace }: Setup, live: Endpoint): Promise<Step[]> {
  const own = await recordsOf(view, keyFor(live.kind === AGENT.kind ? AGENT : CLOUD, live.metadata))
  // What an agent holds open goes with the agent.
  const removed = own.filter(({ type }) => type !== AGENT_ENDPOINT)
  return removalsOf(removed, softDeleteGrace, `once the ${live.kind} ${live.metadata.name} is deleted`)
}
