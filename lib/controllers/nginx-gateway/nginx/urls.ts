import type { Match, PathChange, Redirect } from '../../../routes/gateway-api/route-schema.ts'
import { block, hexByte, Inexpressible, literal, quote } from '../../../support/nginx.ts'
import type { Blocks } from './blocks.ts'
import type { Front } from './front.ts'

const REDIRECT_CODES = [301, 302, 303, 307, 308]
const USUAL_PORTS = { http: 80, https: 443 }

const portSuffix = (scheme: 'http' | 'https', port: number): string => (USUAL_PORTS[scheme] === port ? '' : `:${port}`)

/** The path and query of a new URL, and the directives that must come before its use. */
export interface Target {
  uri: string
  guards: string[]
}

/** Percent-encodes what would otherwise end the path, or the request line. */
function asPath(text: string): string {
  const encode = (found: string) => [...Buffer.from(found)].map((byte) => `%${hexByte(byte)}`).join('')
  const path = text.replace(/%(?![0-9A-Fa-f]{2})|[^\w%/.~!$&'()*+,;=:@-]/gu, encode)
  return literal(path.startsWith('/') ? path : `/${path}`)
}

/** No path can be this. */
const UNCLEAR = '?'
const NO_DOT_SEGMENTS = '(?![^?]*(?:/|%2f)(?:\\.|%2e){1,2}(?:[/?#]|%2f|$))'
const SEGMENT = '(?:/+(?:(?!%2f)[^/?#])++)'

/**
 * A variable with the path after its first segments, encoded as the client sent it. Counting segments, instead of
 * looking for the prefix, works however that is spelt. A path with dot segments could climb out of its new prefix.
 */
function remainder(segments: number, withSlash: boolean, shared: Blocks): string {
  const variable = `${withSlash ? 'from' : 'after'}_slash_${segments}`
  const pattern = `~*^${NO_DOT_SEGMENTS}${SEGMENT}{${segments}}(?=[/?]|$)${withSlash ? '' : '/?'}([^?]*)`
  shared.add(block(`map $request_uri $${variable}`, [`${quote(pattern)} $1;`, `default "${UNCLEAR}";`]))
  return variable
}

export function targetFor(change: PathChange | undefined, { path }: Match, shared: Blocks): Target {
  if (!change) return { uri: '$request_uri', guards: [] }
  const { type, replaceFullPath, replacePrefixMatch } = change
  if (type === 'ReplaceFullPath' && replaceFullPath !== undefined)
    return { uri: `${asPath(replaceFullPath)}$is_args$args`, guards: [] }
  if (type !== 'ReplacePrefixMatch' || replacePrefixMatch === undefined)
    throw new Inexpressible('a path needs ReplaceFullPath or ReplacePrefixMatch, with its value')
  if (path.type !== 'PathPrefix') throw new Inexpressible('ReplacePrefixMatch needs a PathPrefix match')

  const prefix = asPath(replacePrefixMatch).replace(/\/$/, '')
  const rest = remainder(path.value.split('/').filter(Boolean).length, prefix !== '', shared)
  return { uri: `${prefix || '/'}$${rest}$is_args$args`, guards: [`if ($${rest} = "${UNCLEAR}") { return 400; }`] }
}

function redirectPort({ scheme, port }: Redirect, front: Front, shared: Blocks): string {
  if (scheme) return portSuffix(scheme, port ?? USUAL_PORTS[scheme])
  if (port === undefined) {
    const usual = Object.entries(USUAL_PORTS).map(([used, number]) => `${used}${number} "";`)
    shared.add(block(`map ${front.scheme}${front.port} $listener_port`, [...usual, `default :${front.port};`]))
    return '${listener_port}'
  }
  const suffixes = (['http', 'https'] as const).map((used) => `${used} "${portSuffix(used, port)}";`)
  shared.add(block(`map ${front.scheme} $port_${port}`, suffixes))
  return `\${port_${port}}`
}

export function redirecting(redirect: Redirect, match: Match, front: Front, shared: Blocks): string[] {
  const { scheme = front.scheme, hostname = '${host}', statusCode } = redirect
  if (!REDIRECT_CODES.includes(statusCode)) throw new Inexpressible(`${statusCode} is not a redirect's status code`)
  const { uri, guards } = targetFor(redirect.path, match, shared)
  return [
    ...guards,
    `return ${statusCode} ${quote(`${scheme}://${hostname}${redirectPort(redirect, front, shared)}${uri}`)};`,
  ]
}
