import {
  idOf,
  isTerminating,
  kept,
  placeOf,
  type DesiredState,
  type Resource,
  type View,
} from '../../contract/index.ts'
import { predecessor } from '../../kube/handover.ts'
import { OBJECT } from '../../kube/object-driver.ts'
import { all } from '../../support/batches.ts'
import { earliest, groupBy } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { isHonoured, namespaceRefusal } from './admit.ts'
import { assess, type Assessment } from './assess.ts'
import { CERTIFICATE } from './certificate.ts'
import { childrenOf } from './children.ts'
import { childAt, type NginxIngressController } from './crd.ts'
import { NGINX_INGRESS_CONTROLLER as kind } from './kinds.ts'
import type { Settings } from './settings.ts'
import { accessResources, grantResources, prerequisitesOf, readShared, sharedNeeds } from './shared.ts'
import { reportOn } from './status.ts'
import { GRANT_IDS } from './subjects.ts'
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
  const inUse = shared.conflicts.length === 0 && assessments.some(({ accepted, entitled }) => accepted ?? entitled)
  const access = inUse ? accessResources(shared, settings) : []
  const certificates = records.ofType(CERTIFICATE)
  const made = groupBy(
    [...records.ofType(OBJECT), ...certificates].filter(({ origin }) => origin),
    ({ owner }) => owner && placeOf(owner),
  )

  const partFor = async (assessment: Assessment): Promise<Part> => {
    const { object, accepted } = assessment
    if (!accepted) {
      const resources = made.get(placeOf(object.metadata))?.map(kept) ?? []
      return { assessment, resources }
    }
    const prerequisites = prerequisitesOf(accepted.spec)
    const needs = sharedNeeds([...access, ...prerequisites])
    const children = childrenOf(accepted, { ...accepted, openShift: shared.openShift, needs })
    const former = await predecessor(view, childAt(workloadKind(accepted.spec), object))
    return { assessment, resources: [...prerequisites, ...children, ...former] }
  }
  const parts = await all(assessments.map(partFor))
  const common = [...access, ...grantResources(shared, entitled, inUse)]
  const renewals = certificates.map(({ outputs }) => outputs.renewAt)

  return {
    resources: [...common, ...parts.flatMap(({ resources }) => resources)],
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
        return reportOn(assessment, ids, after, steps)
      }),
      ...live
        .filter((object) => !isHonoured(object, settings))
        .map((object) => ({ kind, object, problems: [namespaceRefusal(object)] })),
    ],
  }
}
