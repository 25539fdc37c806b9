import { refName, type Kind, type KubeObject, type ObjectRef } from '../../contract/index.ts'
import type { Target } from '../../engine/index.ts'
import { SECRET } from '../../kube/kinds.ts'
import { Snapshot } from '../../kube/snapshot.ts'
import { canonicalHost } from '../../support/names.ts'
import { watchedKind } from '../clusters.ts'
import { Refusal } from '../context.ts'

/** What an operator asks about: a host, or objects by kind and name, in any namespace unless one is given. */
export type Question = { host: string } | (ObjectRef & { host?: undefined })

const SHORT_NAMES = new Map([
  ['ing', 'Ingress'],
  ['svc', 'Service'],
  ['deploy', 'Deployment'],
  ['cm', 'ConfigMap'],
  ['mcrt', 'ManagedCertificate'],
  ['gtw', 'Gateway'],
  ['gc', 'GatewayClass'],
])

/** Takes a kind as kubectl does: in any case, in the plural, by its short name, or with its group. */
function kindNamed(written: string, kinds: Kind[]): string {
  const [word = ''] = written.toLowerCase().split('.')
  const known = kinds.find(({ kind, resource }) => kind.toLowerCase() === word || resource === word)
  return known?.kind ?? SHORT_NAMES.get(word) ?? word
}

/** The host of a URL, with or without its scheme. */
export const hostIn = (text: string): string | undefined =>
  /^(?:[a-z]+:\/\/)?([\p{L}\d_*-]+(?:\.[\p{L}\d_-]+)+\.?)(?::\d+)?(?:[/?#]|$)/iu.exec(text)?.[1]

export function parseQuestion(text: string, kinds: Kind[]): Question {
  // `ingress.networking.k8s.io/shop` looks like a host with a path.
  const isKind = text.includes('/') && kinds.some(({ group }) => group && text.split('/')[0]?.endsWith(`.${group}`))
  const host = text === '*' ? text : isKind ? undefined : hostIn(text)
  if (host) return { host: canonicalHost(host) }
  const [, kind, namespace, name] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? []
  if (!kind || !name) throw new Refusal('invalid', `Expected KIND/NAME, KIND/NAMESPACE/NAME or a host, not "${text}"`)
  return { kind: kindNamed(kind, kinds), namespace, name }
}

export const isAbout = (question: ObjectRef, { kind, namespace, name }: ObjectRef): boolean =>
  kind.toLowerCase() === question.kind.toLowerCase() &&
  name === question.name &&
  (namespace === undefined || (question.namespace ?? namespace) === namespace)

export const sameObject = (a: ObjectRef | undefined, b: ObjectRef): boolean => !!a && refName(a) === refName(b)

/** Reads what the question names. Returns `undefined` for a kind that no controller here watches. */
export async function readObjects(targets: Target[], question: ObjectRef): Promise<KubeObject[] | undefined> {
  const kind = watchedKind(targets, question.kind)
  if (!kind || !targets[0]) return undefined
  const snapshot = new Snapshot(targets[0].api)
  // Secrets are never listed.
  if (kind.namespaced && !question.namespace && kind.kind !== SECRET.kind)
    return (await snapshot.list(kind)).filter(({ metadata }) => metadata.name === question.name)
  const namespace = kind.namespaced ? (question.namespace ?? 'default') : undefined
  const object = await snapshot.get(kind, namespace, question.name)
  return object ? [object] : []
}
