import type { Cors } from '../../../routes/gateway-api/route-schema.ts'
import { block, Inexpressible, literal, quote, regexLiteral } from '../../../support/nginx.ts'
import { nameFor, type Blocks } from './blocks.ts'

const ORIGIN = /^(https?):\/\/(\*|(?:\*\.)?[a-z0-9.-]+)(?::(\d{1,5}))?$/i
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/
const USUAL_PORTS = new Map([
  ['http', '80'],
  ['https', '443'],
])

/** The filter decides who may read a response, so the backend's own word on that is dropped. */
const DECIDED = ['Allow-Origin', 'Allow-Credentials', 'Expose-Headers']

function originPattern(origin: string): string {
  if (origin === '*') return '.+'
  const [, scheme = '', host, given] = ORIGIN.exec(origin.toLowerCase()) ?? []
  if (!host) throw new Inexpressible('an origin is "*", or a scheme and a host with an optional port')
  const name = host.startsWith('*') ? `[a-z0-9_.-]+${regexLiteral(host.slice(1))}` : regexLiteral(host)
  const usual = USUAL_PORTS.get(scheme) ?? ''
  return `${scheme}://${name}${(given ?? usual) === usual ? `(?::${usual})?` : `:${given ?? ''}`}`
}

/** A browser takes `*` literally in a request with credentials, so it is answered with what was asked for. */
function listOf(words: string[] = [], wildcard: string): string {
  if (!words.every((word) => TOKEN.test(word))) throw new Inexpressible('a CORS method or header name is not a token')
  return words.includes('*') ? wildcard : literal(words.join(', '))
}

/** `others` are the location's own `add_header` directives, which a block with any of its own does not inherit. */
export function crossOrigin(cors: Cors, others: string[], shared: Blocks): string[] {
  const { allowOrigins = [], allowCredentials, maxAge = 5 } = cors
  const origins = allowOrigins.map(originPattern)
  const variable = `$cors_${nameFor(origins)}`
  const asking = '"$request_method $http_access_control_request_method"'
  shared.add(block(`map ${asking} $preflight`, ['"~^OPTIONS ." 1;', 'default 0;']))
  const entries = (prefix: string, value: string) => origins.map((it) => `${quote(`~*^${prefix}${it}\\z`)} ${value};`)
  shared.add(
    block(`map $preflight$http_origin ${variable}`, [
      ...entries('0', 'allowed'),
      ...entries('1', 'preflight'),
      '"~^1." refused;',
    ]),
  )

  const headers = (values: Record<string, string>) =>
    Object.entries(values).flatMap(([name, value]) =>
      value ? `add_header Access-Control-${name} ${quote(value)} always;` : [],
    )
  const always = [...others, 'add_header Vary Origin always;']
  const allowed = headers({
    'Allow-Origin': '$http_origin',
    'Allow-Credentials': allowCredentials ? 'true' : '',
    'Expose-Headers': listOf(cors.exposeHeaders, '*'),
  })
  const preflight = headers({
    'Allow-Methods': listOf(cors.allowMethods, '$http_access_control_request_method'),
    'Allow-Headers': listOf(cors.allowHeaders, '$http_access_control_request_headers'),
    'Max-Age': String(maxAge),
  })
  return [
    ...DECIDED.map((name) => `proxy_hide_header Access-Control-${name};`),
    ...always,
    ...block(`if (${variable} = preflight)`, [...always, ...allowed, ...preflight, 'return 204;']),
    ...block(`if (${variable} = refused)`, ['return 204;']),
    ...block(`if (${variable} = allowed)`, [...always, ...allowed]),
  ]
}
