import {
  addressOf,
  changeOfMeaning,
  controlledBy,
  isTerminating,
  NO_RECORDS,
  placeOf,
  refTo,
  unsupported,
  type Context,
  type Finding,
  type Migration,
  type Problem,
  type Seed,
  type View,
} from '../../contract/index.ts'
import { CONFIG_MAP, SERVICE_ACCOUNT } from '../../kube/kinds.ts'
import { keptObject, KEY_ANNOTATION } from '../../kube/object-driver.ts'
import { all } from '../../support/batches.ts'
import { isHonoured, namespaceRefusal } from './admit.ts'
import { assess, type Assessing, type Assessment } from './assess.ts'
import { childAt, type NginxIngressController } from './crd.ts'
import { NGINX_INGRESS_CONTROLLER } from './kinds.ts'
import { SHARED_SCC } from './openshift.ts'
import { isManagedElsewhere } from './ownership.ts'
import { instanceProblem } from './problems.ts'
import { SHARED_ROLE } from './role.ts'
import { KEY, routing } from './routing.ts'
import type { Settings } from './settings.ts'
import { readShared, type Shared } from './shared.ts'
import { isBound, isInReach, overreaches, subjectFor, userName } from './subjects.ts'
import { otherWorkloadKind, workloadKind, WORKLOADS } from './workload.ts'

/** Release 0.2.0 dropped the owner reference whenever it updated the ConfigMap. The other children vouch for it. */
async function reattachConfigMap({ kube }: View, { object, own }: Assessment): Promise<Migration['patches']> {
  if (own.has(CONFIG_MAP) || !own.has(SERVICE_ACCOUNT) || !WORKLOADS.some((kind) => own.has(kind))) return []
  const live = await kube.get(CONFIG_MAP, object.metadata.namespace, object.metadata.name)
  if (!live || isManagedElsewhere(live)) return []
  const patch = { metadata: { uid: live.metadata.uid, ownerReferences: [controlledBy(object)] } }
  return [{ at: addressOf(CONFIG_MAP, live), patch, why: 'to restore the owner reference that the operator dropped' }]
}

/** A pass adopts only what it wants, so it would never learn of a workload left from an unfinished change of `type`. */
function formerWorkload({ object, accepted, own }: Assessment): Seed[] {
  const kind = accepted && otherWorkloadKind(accepted.spec)
  const live = kind && own.get(kind)
  if (!live) return []
  const { type, name, owner, removal } = keptObject(childAt(kind, object), { owner: refTo(object) })
  return [{ key: KEY, type, name, owner, removal, outputs: { uid: live.metadata.uid }, origin: 'adopted' }]
}

function changesOfMeaning(
  { object, accepted, entitled, own }: Assessment,
  { binding, foreignBinding }: Shared,
): Problem[] {
  const workload = accepted && own.get(workloadKind(accepted.spec))
  const takenOver = workload && workload.metadata.annotations?.[KEY_ANNOTATION] === undefined
  const change = (code: Parameters<typeof instanceProblem>[0], applies: boolean | undefined, message: string) =>
    applies ? [instanceProblem(code, object, message)] : []
  return [
    ...change(
      'PodsReplaced',
      takenOver,
      'Its pods will be replaced once, to gain a readiness probe and the flags that their version knows',
    ),
    ...change(
      'StatusPageSwitchedOff',
      takenOver && accepted.spec.nginxStatus?.enable === false,
      'spec.nginxStatus.enable: false had no effect; it now switches the status page off',
    ),
    ...change(
      'AccessWithdrawn',
      !entitled && !foreignBinding && isBound(binding, object),
      `Its ServiceAccount will be taken out of ${SHARED_ROLE}, and its pods will stop following the cluster`,
    ),
  ]
}

async function migrate(assessing: Assessing, object: NginxIngressController): Promise<Migration> {
  const { view, settings, shared } = assessing
  if (!isHonoured(object, settings))
    return { findings: [unsupported(namespaceRefusal(object))], seeds: [], patches: [] }

  const found = await assess(assessing, object)
  if (found.incomplete) throw new Error(found.problems.map(({ message }) => message).join('; '))
  const patches = await reattachConfigMap(view, found)
  const assessment = patches.length > 0 ? await assess({ ...assessing, view: reattached(view, object) }, object) : found
  return {
    findings: [...assessment.problems.map(unsupported), ...changesOfMeaning(assessment, shared).map(changeOfMeaning)],
    seeds: formerWorkload(assessment),
    patches,
  }
}

/** The cluster without the resource's ConfigMap, which will be no obstacle once it is patched. */
function reattached(view: View, object: NginxIngressController): View {
  const { kube } = view
  const get: typeof kube.get = (kind, namespace, name) =>
    kind === CONFIG_MAP && placeOf({ namespace, name }) === placeOf(object.metadata)
      ? Promise.resolve(undefined)
      : kube.get(kind, namespace, name)
  return {
    ...view,
    kube: { get, list: kube.list.bind(kube), serves: kube.serves.bind(kube), may: kube.may.bind(kube) },
  }
}

function leftovers(
  { binding, foreignBinding, scc, foreignScc }: Shared,
  live: NginxIngressController[],
  settings: Settings,
): Finding[] {
  const expected = new Set(live.map(subjectFor).map(userName))
  const orphans = (users: string[], list: string) =>
    users
      .filter((user) => !expected.has(user))
      .map((user) => {
        const fate = isInReach(user, settings) ? 'it will be removed' : 'it stays until you remove it'
        return `${list} lists ${user}, for which there is no resource; ${fate}`
      })
  return [
    ...(foreignBinding ? [] : orphans(binding?.subjects?.map(userName) ?? [], SHARED_ROLE)),
    ...(foreignScc ? [] : orphans(scc?.users ?? [], SHARED_SCC)),
    ...(scc && !foreignScc && overreaches(scc) ? [`${SHARED_SCC} will lose its groups and priority`] : []),
  ].map((message) => changeOfMeaning(instanceProblem('LeftoverGrant', undefined, message)))
}

/** A pass adopts whatever the resource owns, so little is left to do here but say what will change. */
export async function migration(context: Context, settings: Settings): Promise<Migration> {
  const view: View = {
    kube: context.kube,
    records: NO_RECORDS,
    otherRecords: () => Promise.resolve([]),
    now: context.now(),
    // Owner tags name the key, so without it our own objects would look like someone else's.
    context: { ...context, key: `${routing.name}/${KEY}` },
  }
  const [objects, shared] = await all([
    view.kube.list<NginxIngressController>(NGINX_INGRESS_CONTROLLER),
    readShared(view),
  ])
  const live = objects.filter((object) => !isTerminating(object))
  const each = await all(live.map((object) => migrate({ view, settings, shared }, object)))
  return {
    findings: [...each.flatMap(({ findings }) => findings), ...leftovers(shared, live, settings)],
    seeds: each.flatMap(({ seeds }) => seeds),
    patches: each.flatMap(({ patches }) => patches),
  }
}
