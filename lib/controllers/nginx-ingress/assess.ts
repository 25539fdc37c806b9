import {
  asFailure,
  isControlledBy,
  isTerminating,
  isTransient,
  messageOf,
  placeFrom,
  placeOf,
  type Kind,
  type KubeObject,
  type Problem,
  type View,
} from '../../contract/index.ts'
import { INGRESS_CLASS, NAMESPACE, SECRET, SERVICE_ACCOUNT } from '../../kube/kinds.ts'
import { ownershipOf } from '../../kube/object-driver.ts'
import type { Deployment, IngressClass, Secret } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { isAllowedRepository, repositoryOf } from '../../support/images.ts'
import { admit, ignoredIn } from './admit.ts'
import { certificateId, isDue, secretProblem } from './certificate.ts'
import { CHILD_KINDS } from './children.ts'
import { classOf, secretsOf, type Instance, type NginxIngressController } from './crd.ts'
import { outdatedDefinitions } from './image-crds.ts'
import { CLASS_CONTROLLER } from './ingress-class.ts'
import { mayWrite } from './ownership.ts'
import { instanceProblem } from './problems.ts'
import type { Settings } from './settings.ts'
import type { Shared } from './shared.ts'
import { isBound } from './subjects.ts'
import { otherWorkloadKind, WORKLOADS } from './workload.ts'

/** What is to be done about one live resource in an honoured namespace. */
export interface Assessment {
  object: NginxIngressController
  /** Absent when it is refused. What was last applied then stays. */
  accepted?: Instance & { selfSigned: boolean }
  /** Whether its ServiceAccount is to have the image's rights. */
  entitled: boolean
  /** Its children that exist. */
  own: Map<Kind, KubeObject>
  problems: Problem[]
  /** Something could not be read, so it is worth another look soon. */
  incomplete?: boolean
}

export interface Assessing {
  view: View
  settings: Settings
  shared: Shared
}

async function readChildren(view: View, object: NginxIngressController) {
  const { namespace, name } = object.metadata
  const own = new Map<Kind, KubeObject>()
  const foreign: Kind[] = []
  const found = await all(CHILD_KINDS.map((kind) => view.kube.get(kind, namespace, name)))
  for (const [i, kind] of CHILD_KINDS.entries()) {
    const live = found[i]
    if (live && mayWrite(view, kind, live, (child) => isControlledBy(child, object.metadata.uid))) own.set(kind, live)
    else if (live) foreign.push(kind)
  }
  return { own, foreign }
}

async function conflictsOf(
  { view: { kube }, shared }: Assessing,
  { object, spec }: Instance,
  foreign: Kind[],
): Promise<Problem[]> {
  const messages = foreign
    .filter((kind) => kind !== otherWorkloadKind(spec))
    .map(({ kind }) => `${kind} ${placeOf(object.metadata)} exists and is not owned by this resource`)
  const ingressClass = await kube.get<IngressClass>(INGRESS_CLASS, undefined, classOf(spec))
  const controller = ingressClass?.spec?.controller ?? CLASS_CONTROLLER
  if (controller !== CLASS_CONTROLLER)
    messages.push(`IngressClass ${classOf(spec)} belongs to ${controller}. Set spec.ingressClass to another name`)
  return [...messages, ...shared.conflicts].map((message) => instanceProblem('Conflict', object, message))
}

/** A Secret of the resource's name that someone else made is used as it is. Secrets elsewhere cannot be read. */
async function checkSecrets({ view, settings }: Assessing, instance: Instance) {
  const { object, spec } = instance
  const record = view.records.get(certificateId(object))
  const isOwned = (live: KubeObject) => isControlledBy(live, object.metadata.uid)
  const isOurs = (secret: Secret) => ownershipOf(secret, view.context.key, record, isOwned) !== 'foreign'
  let selfSigned = false
  const problems: Problem[] = []
  for (const [field, place] of secretsOf(instance)) {
    const { namespace, name } = placeFrom(place)
    if (!settings.namespaces.includes(namespace)) continue
    const secret = await view.kube.get<Secret>(SECRET, namespace, name)
    const keptUp = place === placeOf(object.metadata) && (secret ? isOurs(secret) : !spec.defaultSecret)
    selfSigned ||= keptUp
    if (keptUp && (!secret || isDue(secret, view.now))) continue
    const problem = secretProblem(secret)
    if (!problem) continue
    const message = `Pods cannot start with ${place} as spec.${field}: ${problem}`
    problems.push(instanceProblem('SecretUnusable', object, message, { field: `spec.${field}`, missing: !secret }))
  }
  return { selfSigned, problems }
}

/** Someone else's CRD is never changed. If it is too old, the image can still serve Ingresses without any. */
async function checkDefinitions({ kube }: View, { object, spec }: Instance) {
  const outdated = await outdatedDefinitions(kube, spec)
  if (outdated.length === 0) return { spec, usable: true, problems: [] }
  const without = { ...spec, enableCRDs: false }
  const usable = !spec.enableCRDs && (await outdatedDefinitions(kube, without)).length === 0
  const outcome = usable
    ? 'Custom resources are off until it is upgraded'
    : 'Upgrade it, or set spec.enableCRDs to false'
  const problems = outdated.map((problem) =>
    instanceProblem('OutdatedCRD', object, `${problem}, which this image needs. ${outcome}`),
  )
  return { spec: without, usable, problems }
}

/** A refused edit does not cut off the pods that are running, unless it is their own image that is not allowed. */
function runsAllowedImage({ object, own }: Pick<Assessment, 'object' | 'own'>, settings: Settings): boolean {
  const images = WORKLOADS.flatMap((kind) => (own.get(kind) as Deployment | undefined)?.spec?.template.spec ?? [])
    .map(({ containers }) => containers.find(({ name }) => name === object.metadata.name))
    .map((container) => repositoryOf(container?.image ?? ''))
  return images.length > 0 && images.every((repository) => isAllowedRepository(repository, settings.imageRepositories))
}

async function examine(assessing: Assessing, object: NginxIngressController): Promise<Assessment> {
  const { view, settings } = assessing
  const namespace = await view.kube.get(NAMESPACE, undefined, object.metadata.namespace)
  if (!namespace || isTerminating(namespace)) return { object, entitled: false, own: new Map(), problems: [] }

  const { own, foreign } = await readChildren(view, object)
  // An account is bound only once it is seen to be ours, never on the strength of its name.
  const hasAccount = own.has(SERVICE_ACCOUNT)
  const refused = (problems: Problem[]): Assessment => {
    return { object, own, problems, entitled: hasAccount && runsAllowedImage({ object, own }, settings) }
  }
  const instance = admit(object, settings)
  if (Array.isArray(instance)) return refused(instance)

  const [conflicts, definitions, secrets] = await all([
    conflictsOf(assessing, instance, foreign),
    checkDefinitions(view, instance),
    checkSecrets(assessing, instance),
  ])
  if (conflicts.length > 0) return refused(conflicts)
  if (!definitions.usable) return refused(definitions.problems)

  const { spec } = definitions
  return {
    object,
    own,
    accepted: { object, spec, selfSigned: secrets.selfSigned },
    entitled: hasAccount,
    problems: [...definitions.problems, ...secrets.problems, ...ignoredIn({ object, spec })],
  }
}

/** A 403 lasts until the manifests are applied again, so every resource is told of it. */
const isOutage = (error: unknown): boolean => isTransient(asFailure(error)) && asFailure(error).status !== 403

/** Never rejects: a resource whose surroundings cannot be read keeps what it has, and holds up no other. */
export async function assess(assessing: Assessing, object: NginxIngressController): Promise<Assessment> {
  try {
    return await examine(assessing, object)
  } catch (error) {
    const problems = [instanceProblem('Unreadable', object, messageOf(error), { transient: isOutage(error) })]
    return { object, own: new Map(), entitled: isBound(assessing.shared.binding, object), problems, incomplete: true }
  }
}
