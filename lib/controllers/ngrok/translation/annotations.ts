// ngrok-operator's annotations on an Ingress or a Service.
import { z } from 'zod'
import type { KubeObject, Problem, Reader } from '../../../contract/index.ts'
import { INGRESS } from '../../../kube/kinds.ts'
import { jsonIn } from '../../../providers/ngrok/fields.ts'
import { demandOf } from '../../../routes/access.ts'
import {
  annotationField,
  foreignAnnotations,
  isOfAController,
  restrictsAccess,
  suffixOf,
} from '../../../routes/annotations.ts'
import { canonical } from '../../../support/hash.ts'
import { OBJECT_NAME } from '../../../support/names.ts'
import { didYouMean, nearest } from '../../../support/spelling.ts'
import { BINDINGS, DEFAULT_DESCRIPTION, DEFAULT_METADATA } from '../crds.ts'
import { readPolicy } from '../policy.ts'
import { sourceProblem, type TranslationProblemCode } from './problems.ts'

/** The first wins. */
export const PREFIXES = ['ngrok.com/', 'k8s.ngrok.com/']

const COMMON = ['traffic-policy', 'bindings', 'mapping-strategy', 'pooling-enabled', 'description', 'metadata']
const ON_A_SERVICE = [...COMMON, 'url', 'computed-url', 'app-protocols']
/** Without one of these, an endpoint would be more open than was meant, or at another address. */
const RESTRICTIVE = ['traffic-policy', 'bindings', 'url', 'domain']

export const textMap = z.record(z.string(), z.string())

export interface Annotation {
  name: string
  field: string
  value: string
}

export function annotationOf({ metadata: { annotations = {} } }: KubeObject, suffix: string): Annotation | undefined {
  const name = PREFIXES.map((prefix) => prefix + suffix).find((it) => it in annotations)
  return name === undefined ? undefined : { name, field: annotationField(name), value: annotations[name]?.trim() ?? '' }
}

/** What the annotations ask of a host's endpoint. */
export interface Options {
  policy?: Annotation
  binding?: (typeof BINDINGS)[number]
  verbose: boolean
  pooling?: boolean
  description: string
  metadata: string
  /** Everything that was written to limit access, whether or not it can be honoured. */
  restrictions: string[]
  /** With an error among them, this version is not published. */
  problems: Problem[]
}

/** Those that look like ngrok's, and that nothing reads. */
function strays(object: KubeObject, known: string[]): string[] {
  const isRead = (name: string) => known.includes(suffixOf(name)) && annotationOf(object, suffixOf(name))?.name === name
  const isMeantForNgrok = (name: string) => /ngrok|ngork/i.test(name.split('/')[0] ?? '') || name === 'traffic-policy'
  return Object.keys(object.metadata.annotations ?? {}).filter((name) => isMeantForNgrok(name) && !isRead(name))
}

function strayProblem(object: KubeObject, name: string, known: string[]): Problem[] {
  const [suffix, value] = [suffixOf(name), object.metadata.annotations?.[name] ?? '']
  const problem = (code: TranslationProblemCode, why: string) => [
    sourceProblem(code, object, `The annotation ${name} ${why}`, { field: annotationField(name) }),
  ]
  const winner = known.includes(suffix) && annotationOf(object, suffix)
  if (winner) return winner.value === value.trim() ? [] : problem('AnnotationIgnored', `gives way to ${winner.name}`)
  const meant = nearest(suffix, [...known, ...RESTRICTIVE]) ?? ''
  const restricts = known.includes(meant) || object.kind !== INGRESS.kind ? RESTRICTIVE.includes(meant) : false
  const hint = known.includes(meant) ? `did you mean "ngrok.com/${meant}"?` : didYouMean(suffix, known)
  if (restricts || restrictsAccess(name, value))
    return problem('UnenforcedAnnotation', `is unknown, and may be meant to limit access; ${hint}`)
  return problem('AnnotationIgnored', `is unknown; ${hint}`)
}

/** An Ingress that comes from another controller must not lose its login on the way. */
function otherControllers(object: KubeObject): Problem[] {
  const foreign = Object.entries(object.metadata.annotations ?? {}).filter(
    ([name]) => isOfAController(name) && !name.includes('ngrok.com/'),
  )
  const harmless = Object.fromEntries(foreign.filter(([name, value]) => !restrictsAccess(name, value)))
  const unenforced = foreign.flatMap(([name]) => {
    const message = `The annotation ${name} asks for access control that ngrok would not enforce`
    return name in harmless
      ? []
      : sourceProblem('UnenforcedAnnotation', object, message, { field: annotationField(name) })
  })
  const metadata = { ...object.metadata, annotations: harmless }
  return [...unenforced, ...foreignAnnotations({ ...object, metadata }, () => undefined)]
}

function unmetDemand(object: KubeObject): Problem[] {
  const name = demandOf(object)
  if (!name) return []
  const message = `The annotation ${name} asks for Cloudflare Access, which does not protect what ngrok publishes`
  return [sourceProblem('UnenforcedAnnotation', object, message, { field: annotationField(name) })]
}

export function optionsOf(object: KubeObject): Options {
  const isIngress = object.kind === INGRESS.kind
  const known = isIngress ? COMMON : ON_A_SERVICE
  const problems = [
    ...strays(object, known).flatMap((name) => strayProblem(object, name, known)),
    ...(isIngress ? otherControllers(object) : []),
    ...unmetDemand(object),
  ]
  const unenforced = problems.flatMap(({ code, field = '' }) => (code === 'UnenforcedAnnotation' ? field : []))
  function read<T>(suffix: string, expected: string, parse: (value: string) => T | undefined): T | undefined {
    const written = annotationOf(object, suffix)
    if (!written) return undefined
    const value = parse(written.value)
    const message = `The annotation ${written.name} must be ${expected}`
    if (value === undefined)
      problems.push(sourceProblem('InvalidAnnotation', object, message, { field: written.field }))
    return value
  }
  const oneOf = <T extends string>(suffix: string, values: readonly T[]) =>
    read(suffix, `one of ${values.join(', ')}`, (value) => values.find((it) => it === value.toLowerCase()))

  const [policy, binding] = [annotationOf(object, 'traffic-policy'), annotationOf(object, 'bindings')]
  read('traffic-policy', 'the name of one NgrokTrafficPolicy', (value) => OBJECT_NAME.exec(value)?.[0])
  const pooling = oneOf('pooling-enabled', ['true', 'false'])
  const description = read('description', 'at most 255 bytes', (it) => (Buffer.byteLength(it) > 255 ? undefined : it))
  const metadata = read('metadata', 'a JSON object whose values are strings', (value) => jsonIn(value, textMap))
  return {
    policy,
    binding: oneOf('bindings', BINDINGS),
    verbose: oneOf('mapping-strategy', ['endpoints', 'endpoints-verbose']) === 'endpoints-verbose',
    pooling: pooling && pooling === 'true',
    description: description || DEFAULT_DESCRIPTION,
    metadata: canonical({ ...DEFAULT_METADATA, ...metadata }),
    restrictions: [
      ...(policy ? [`policy ${policy.value}`] : []),
      ...(binding && binding.value !== 'public' ? [`binding ${binding.value}`] : []),
      ...unenforced,
    ],
    problems,
  }
}

/** The rules of the policy that the object's annotation names, if it names one. */
export async function annotatedPolicy(
  kube: Reader,
  object: KubeObject,
  { policy, problems }: Options,
): Promise<{ rules?: object } | Problem> {
  if (!policy || problems.some(({ code, field }) => code === 'InvalidAnnotation' && field === policy.field)) return {}
  const found = await readPolicy(kube, object, policy.value)
  if (!('code' in found)) return found
  return sourceProblem(found.code, object, `${policy.name}: ${found.message}`, { field: policy.field })
}
