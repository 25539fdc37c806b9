import type { V1PodSpec } from '@kubernetes/client-node'
import { FOLLOWER_CONTAINER } from '../../../lib/controllers/nginx-gateway/reload/containers.ts'
import { VERSION_ANNOTATION } from '../../../lib/controllers/nginx-gateway/reload/follower.ts'
import { readReport, type ConfigMap } from '../../../lib/controllers/nginx-gateway/reload/reports.ts'
import { CONFIG_MAP } from '../../../lib/kube/kinds.ts'
import type { Kubectl } from '../kubectl.ts'

export interface PodAt {
  namespace: string
  name: string
  spec: V1PodSpec
}

/** The name of the ConfigMap that the pod reports to, if it is one that reloads. */
export const reportsOf = ({ containers }: V1PodSpec): string | undefined =>
  containers.find(({ name }) => name === FOLLOWER_CONTAINER)?.env?.find(({ name }) => name === 'REPORTS')?.value

/** What is asked of a pod, and what it has said. */
export async function standingOf(kubectl: Kubectl, { namespace, name, spec }: PodAt) {
  const where = `${namespace}/${reportsOf(spec) ?? ''}`
  const reports = reportsOf(spec) ? await kubectl.get<ConfigMap>(CONFIG_MAP, where) : undefined
  const wanted = reports?.metadata.annotations?.[VERSION_ANNOTATION]
  const text = reports?.data?.[name]
  const { serving, refused } = readReport(text) ?? {}
  const isRefused = !!wanted && refused === wanted
  return { where, wanted, text, isRefused, isBehind: !!wanted && serving !== wanted && !isRefused }
}
