import type { V1ConfigMap, V1Pod } from '@kubernetes/client-node'
import { isTerminating } from '../../../contract/index.ts'
import type { Stored } from '../../../kube/objects.ts'

export type ConfigMap = Stored<V1ConfigMap>
export type Pod = Stored<V1Pod>

/** What a pod has written under its name. */
export interface PodReport {
  serving: string
  refused?: string
  /** Why, in nginx's words. */
  words?: string
}

/** How far a version has got. */
export interface Progress {
  version: string
  /** How many pods are ready. */
  ready: number
  /** The ready pods that have not reported it. */
  behind: string[]
  refusal?: { pod: string; words: string }
  /** The last words of a container that keeps ending. */
  crash?: { pod: string; words: string }
}

const LONGEST_WORDS = 400

/** A pod can write anything, and this ends up in conditions, Events and terminals. */
const printable = (text: string): string =>
  text
    .slice(0, LONGEST_WORDS)
    .replace(/[^ -~]+/g, ' ')
    .trim()

export function readReport(text: string | undefined): PodReport | undefined {
  const [, serving, refused, words] = /^serving (\S+)(?: refused (\S+) ?(.*))?$/s.exec(text ?? '') ?? []
  return serving ? { serving, refused, words: words && printable(words) } : undefined
}

const isReady = ({ status }: Pod): boolean =>
  !!status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True')

function lastWords({ status }: Pod): string | undefined {
  const ended = status?.containerStatuses?.find(({ ready, lastState }) => !ready && lastState?.terminated?.message)
  const line = ended?.lastState?.terminated?.message?.trim().split('\n').at(-1)
  return line && printable(line)
}

export function progressOf(version: string, reports: ConfigMap | undefined, pods: Pod[]): Progress {
  const running = pods
    .filter((pod) => !isTerminating(pod) && pod.status?.phase !== 'Failed' && pod.status?.phase !== 'Succeeded')
    .map((pod) => ({ pod, name: pod.metadata.name, report: readReport(reports?.data?.[pod.metadata.name]) }))
  const ready = running.filter(({ pod }) => isReady(pod))
  const refusing = running.find(({ report }) => report?.refused === version)
  const crashing = running.find(({ pod }) => lastWords(pod))
  return {
    version,
    ready: ready.length,
    behind: ready.filter(({ report }) => report?.serving !== version).map(({ name }) => name),
    refusal: refusing && { pod: refusing.name, words: refusing.report?.words ?? '' },
    crash: crashing && { pod: crashing.name, words: lastWords(crashing.pod) ?? '' },
  }
}

export const isServedByAny = (version: string, reports: ConfigMap | undefined): boolean =>
  Object.values(reports?.data ?? {}).some((text) => readReport(text)?.serving === version)

/** The keys of the reports whose pods are gone. */
export function departed(reports: ConfigMap | undefined, pods: Pod[]): string[] {
  const present = new Set(pods.map(({ metadata }) => metadata.name))
  return Object.keys(reports?.data ?? {}).filter((name) => !present.has(name))
}
