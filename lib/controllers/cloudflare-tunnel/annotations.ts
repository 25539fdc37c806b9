import type { KubeObject, Problem } from '../../contract/index.ts'
import type { OriginRequest } from '../../providers/cloudflare/configuration.ts'
import {
  accessControlIgnored,
  annotationField,
  foreignAnnotations,
  restrictsAccess,
  suffixOf,
} from '../../routes/annotations.ts'
import { didYouMean, nearest } from '../../support/spelling.ts'
import { parseDuration, SECOND } from '../../support/time.ts'
import { tunnelProblem } from './problems.ts'

export const PREFIX = 'cloudflare-tunnel-ingress-controller.strrl.dev/'

/** What an Ingress's annotations say about all of its paths. */
export interface Origin {
  scheme: string
  originRequest?: OriginRequest
  managesDns: boolean
}

interface Reading<T> {
  expected: string
  choices?: string[]
  read(text: string): T | undefined
}

const oneOf = <T>(values: Record<string, T>): Reading<T> => ({
  expected: Object.keys(values)
    .map((value) => `"${value}"`)
    .join(' or '),
  choices: Object.keys(values),
  read: (text) => (Object.hasOwn(values, text) ? values[text] : undefined),
})

const BOOLEAN = oneOf({ true: true, false: false })
const SWITCH = oneOf({ on: true, off: false })
const TEXT: Reading<string> = {
  expected: 'text on one line',
  read: (text) => (/\p{Cc}/u.test(text) ? undefined : text),
}
const COUNT: Reading<number> = {
  expected: 'a whole number',
  read: (text) => (/^\d{1,9}$/.test(text) ? Number(text) : undefined),
}
const SCHEME: Reading<string> = {
  expected: 'a URL scheme such as http, https, tcp or ssh',
  read: (text) => (/^[a-z][a-z0-9+.-]{0,30}$/i.test(text) ? text.toLowerCase() : undefined),
}
const SECONDS: Reading<number> = {
  expected: 'a positive duration in whole seconds, such as 30s or 1m30s',
  read(text) {
    const seconds = (parseDuration(text) ?? 0) / SECOND
    return Number.isSafeInteger(seconds) && seconds > 0 ? seconds : undefined
  },
}

/** Annotations that map straight to a field of `originRequest`. */
const FIELDS: [suffix: string, field: keyof OriginRequest, reading: Reading<string | number | boolean>][] = [
  ['no-tls-verify', 'noTLSVerify', BOOLEAN],
  ['http-host-header', 'httpHostHeader', TEXT],
  ['origin-server-name', 'originServerName', TEXT],
  ['connect-timeout', 'connectTimeout', SECONDS],
  ['tls-timeout', 'tlsTimeout', SECONDS],
  ['tcp-keepalive', 'tcpKeepAlive', SECONDS],
  ['keepalive-timeout', 'keepAliveTimeout', SECONDS],
  ['keepalive-connections', 'keepAliveConnections', COUNT],
  ['no-happy-eyeballs', 'noHappyEyeballs', BOOLEAN],
  ['disable-chunked-encoding', 'disableChunkedEncoding', BOOLEAN],
  ['http2-origin', 'http2Origin', BOOLEAN],
]

const KNOWN_SUFFIXES = [
  'backend-protocol',
  'proxy-ssl-verify',
  'disable-dns-management',
  ...FIELDS.map(([suffix]) => suffix),
]

export class InvalidAnnotation extends Error {
  readonly field: string

  constructor(suffix: string, message: string) {
    super(message)
    this.field = annotationField(PREFIX + suffix)
  }
}

/** Throws, naming the annotation, when one of them makes no sense. */
export function originOf(annotations: Record<string, string> = {}): Origin {
  if (!Object.keys(annotations).some((name) => name.startsWith(PREFIX))) return { scheme: 'http', managesDns: true }

  function value<T>(suffix: string, reading: Reading<T>): T | undefined {
    const text = annotations[PREFIX + suffix]
    const read = text === undefined ? undefined : reading.read(text)
    if (text === undefined || read !== undefined) return read
    const near = nearest(text.slice(0, 100), reading.choices ?? [])
    const hint = near ? ` (did you mean "${near}"?)` : ''
    throw new InvalidAnnotation(
      suffix,
      `The annotation ${PREFIX}${suffix} must be ${reading.expected}, not ${JSON.stringify(text.slice(0, 100))}${hint}`,
    )
  }

  const scheme = value('backend-protocol', SCHEME) ?? 'http'
  const verify = value('proxy-ssl-verify', SWITCH)
  const request: OriginRequest = {}
  for (const [suffix, field, reading] of FIELDS) {
    const read = value(suffix, reading)
    if (read !== undefined && read !== '') Object.assign(request, { [field]: read })
  }
  if (verify !== undefined && 'noTLSVerify' in request) {
    throw new InvalidAnnotation(
      'proxy-ssl-verify',
      `The annotations ${PREFIX}no-tls-verify and ${PREFIX}proxy-ssl-verify cannot both be set`,
    )
  }
  if (scheme === 'https') request.noTLSVerify ??= !verify
  else if (request.http2Origin)
    throw new InvalidAnnotation('http2-origin', `The annotation ${PREFIX}http2-origin needs backend-protocol: https`)
  else delete request.originServerName

  const managesDns = !value('disable-dns-management', BOOLEAN)
  return { scheme, managesDns, originRequest: Object.keys(request).length > 0 ? request : undefined }
}

/** cloudflared takes any other scheme for plain TCP. */
const SCHEMES = ['http', 'https', 'ws', 'wss', 'tcp', 'ssh', 'rdp', 'smb']
const HTTPS_ONLY = ['proxy-ssl-verify', 'origin-server-name']

const counterpart = (name: string): string | undefined =>
  KNOWN_SUFFIXES.includes(suffixOf(name)) ? PREFIX + suffixOf(name) : undefined

/** It has our prefix, something close to it, or one of our names without any. */
function isMeantForUs(name: string): boolean {
  const prefix = name.slice(0, name.indexOf('/') + 1)
  if (!prefix) return KNOWN_SUFFIXES.includes(name)
  return prefix.endsWith('strrl.dev/') || (/cloudflare|strrl/i.test(prefix) && !!nearest(prefix, [PREFIX]))
}

function unknownAnnotation(ingress: KubeObject, name: string, value: string): Problem {
  const near = nearest(suffixOf(name), KNOWN_SUFFIXES)
  if (!near && restrictsAccess(name, value)) return accessControlIgnored(ingress, name)
  const hint = near ? `did you mean "${PREFIX}${near}"?` : didYouMean(suffixOf(name), KNOWN_SUFFIXES)
  const message = `The annotation ${name} is not known, and is ignored; ${hint}`
  return tunnelProblem('UnknownAnnotation', ingress, message, { field: annotationField(name) })
}

function doubtfulValues(ingress: KubeObject, { scheme }: Origin): Problem[] {
  const about = (code: 'UnknownProtocol' | 'AnnotationUnused', suffix: string, what: string) =>
    tunnelProblem(code, ingress, `The annotation ${PREFIX}${suffix} ${what}`, {
      field: annotationField(PREFIX + suffix),
    })
  const unused = HTTPS_ONLY.filter((suffix) => scheme !== 'https' && ingress.metadata.annotations?.[PREFIX + suffix])
  const problems = unused.map((suffix) =>
    about('AnnotationUnused', suffix, 'is ignored without backend-protocol: https'),
  )
  if (SCHEMES.includes(scheme)) return problems
  const what = `is "${scheme}", which cloudflared takes for plain TCP; ${didYouMean(scheme, SCHEMES)}`
  return [about('UnknownProtocol', 'backend-protocol', what), ...problems]
}

/** The annotations that have no effect, or not the one that was meant. */
export function annotationProblems(ingress: KubeObject, origin: Origin | undefined): Problem[] {
  const foreign = foreignAnnotations(ingress, counterpart)
  const isReported = (name: string) => foreign.some(({ field }) => field === annotationField(name))
  const unknown = Object.entries(ingress.metadata.annotations ?? {}).filter(
    ([name]) => isMeantForUs(name) && counterpart(name) !== name && !isReported(name),
  )
  return [
    ...foreign,
    ...unknown.map(([name, value]) => unknownAnnotation(ingress, name, value)),
    ...(origin ? doubtfulValues(ingress, origin) : []),
  ]
}
