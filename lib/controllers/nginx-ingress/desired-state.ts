import {
  idOf,
  isTerminating,
  kept,
  placeOf,
  type DesiredState,
  type Resource,
  type View,
} from '../../contract/index.ts'
import { afterRollout, predecessor } from '../../kube/handover.ts'
import { OBJECT } from '../../kube/object-driver.ts'
import { all } from '../../support/batches.ts'
import { earliest, groupBy } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { isHonoured, namespaceRefusal } from './admit.ts'
import { assess, type Assessment } from './assess.ts'
import { CERTIFICATE } from './certificate.ts'
import { childrenOf, configKeysType } from './children.ts'
import { childAt, type NginxIngressController } from './crd.ts'
import { NGINX_INGRESS_CONTROLLER as kind } from './kinds.ts'
import { lapsedGrants, permitFor, withdrawalHeld } from './permits.ts'
import type { Settings } from './settings.ts'
import { accessResources, grantResources, prerequisitesOf, readShared, sharedNeeds } from './shared.ts'
import { reportOn } from './status.ts'
import { GRANT_IDS } from './subjects.ts'
import { afterAccounts } from './upcoming.ts'
import { workloadKind } from './workload.ts'

interface Part {
  assessment: Assessment
  resources: Resource[]
}

export async function desiredState(view: View, settings: Settings): Promise<DesiredState> {
  const { kube, records, now } = view
  const [objects, shared] = await all([kube.list<NginxIngressController>(kind), readShared(view)])
  const live = objects.filter((object) => !isTerminating(object)).sort(oldestFirst)
  const assessments = await all(
    live.filter((object) => isHonoured(object, settings)).map((object) => assess({ view, settings, shared }, object)),
  )
  const entitled = assessments.filter(({ entitled }) => entitled).map(({ object }) => object)
  const lapsed = lapsedGrants(records, shared, [...entitled, ...objects.filter(isTerminating)])
  const isHeld = ({ metadata }: NginxIngressController) => lapsed.has(placeOf(metadata))
  const held = (object: NginxIngressController) => (isHeld(object) ? [withdrawalHeld(object)] : [])
  const granted = [...entitled, ...lapsed.values()]
  const inUse = shared.conflicts.length === 0 && (granted.length > 0 || assessments.some(({ accepted }) => accepted))
  const access = inUse ? accessResources(shared, settings) : []
  const certificates = records.ofType(CERTIFICATE)
  const made = groupBy(
    [...records.ofType(OBJECT), ...records.ofType(configKeysType.type), ...certificates].filter(({ origin }) => origin),
    ({ owner }) => owner && placeOf(owner),
  )

  const keptFor = ({ metadata }: NginxIngressController) => made.get(placeOf(metadata))?.map(kept) ?? []
  const outside = live.filter((object) => !isHonoured(object, settings))

  const partFor = async (assessment: Assessment): Promise<Part> => {
    const { object, accepted } = assessment
    if (!accepted) return { assessment, resources: keptFor(object) }
    const prerequisites = await prerequisitesOf(view, accepted.spec)
    const needs = sharedNeeds([...access, ...prerequisites])
    const children = childrenOf(accepted, { ...accepted, openShift: shared.openShift, needs })
    const former = await predecessor(view, childAt(workloadKind(accepted.spec), object))
    return { assessment, resources: [...prerequisites, ...children, ...former] }
  }
  const parts = await all(assessments.map(partFor))
  const lists = grantResources(shared, granted, inUse)
  const common = [...access, ...lists]
  const renewals = certificates.map(({ outputs }) => outputs.renewAt)

  return {
    resources: [
      ...common,
      ...entitled.map(permitFor),
      ...parts.flatMap(({ resources }) => resources),
      ...outside.flatMap(keptFor),
    ],
    upcoming: [
      ...afterAccounts(parts, lists, shared, records),
      ...parts.flatMap(({ assessment, resources }) =>
        assessment.accepted ? afterRollout([...common, ...resources], records) : [],
      ),
    ],
    subjects: [
      ...parts.map(({ assessment: { object, entitled }, resources }) => {
        return { kind, object, managed: entitled || resources.length > 0, waitsFor: GRANT_IDS }
      }),
      ...objects.filter(isTerminating).map((object) => {
        return { kind, object, managed: false, foreign: !isHonoured(object, settings), waitsFor: GRANT_IDS }
      }),
    ],
    // A renewal that is overdue has failed, or is not ours to make, and a failure has a time of its own.
    dueAt: earliest(renewals.filter((time = 0) => time > now)),
    incomplete: assessments.find(({ incomplete }) => incomplete)?.problems[0]?.message,
    report: (after, steps) => [
      ...parts.map(({ assessment, resources }) => {
        const ids = [...(assessment.accepted ? common : []), ...resources].map(idOf)
        const { object, entitled, problems } = assessment
        const told = { entitled: entitled || isHeld(object), problems: [...problems, ...held(object)] }
        return reportOn({ ...assessment, ...told }, ids, after, steps)
      }),
      ...outside.map((object) => ({ kind, object, problems: [namespaceRefusal(object), ...held(object)] })),
    ],
  }
}
