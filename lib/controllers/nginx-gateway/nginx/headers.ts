import type { HeaderChanges } from '../../../routes/gateway-api/route-schema.ts'
import { block, headerVariable, Inexpressible, quote } from '../../../support/nginx.ts'
import { nameFor, type Blocks } from './blocks.ts'
import type { Front } from './front.ts'
import { checkHeaderName } from './matches.ts'

/** nginx writes these itself. Changing them would break the framing of a connection that other routes share. */
const FRAMING = ['connection', 'content-length', 'keep-alive', 'transfer-encoding', 'upgrade']
const OWN_IN_RESPONSES = [...FRAMING, 'date', 'server']

/** The nginx module that speaks to a backend. */
export type Module = 'proxy' | 'grpc'

function usualHeaders({ forwardedFor, port, scheme }: Front): Record<Module, Record<string, string>> {
  const grpc = {
    Host: '$requested_host',
    'X-Forwarded-For': forwardedFor,
    'X-Forwarded-Host': '$host',
    'X-Forwarded-Port': port,
    'X-Forwarded-Proto': scheme,
    'X-Real-IP': '$remote_addr',
  }
  return { proxy: { ...grpc, Upgrade: '$upgrade', Connection: '$upgrading' }, grpc }
}

/** How the headers of one rule are written. */
export interface Spelling {
  module: Module
  front: Front
  /** Turns a user's value into nginx's. */
  text: (value: string) => string
}

/** What every backend is sent. It belongs in the `http` block. */
export const forwardingFor = (front: Front): string[] => [
  ...block('map $http_host $requested_host', ['"" $host;', 'default $http_host;']),
  // After an upgrade to HTTP/2, a client could ask the backend for any path, whatever the routes say.
  ...block('map $http_upgrade $upgrade', ['~*h2c "";', 'default $http_upgrade;']),
  ...block('map $upgrade $upgrading', ['"" "";', 'default upgrade;']),
  ...Object.entries(usualHeaders(front)).flatMap(([module, headers]) =>
    Object.entries(headers).map(([name, value]) => `${module}_set_header ${name} ${value};`),
  ),
]

function check({ set = [], add = [], remove = [] }: HeaderChanges, reserved: string[]): void {
  for (const name of [...[...set, ...add].map((header) => header.name), ...remove]) {
    checkHeaderName(name)
    if (reserved.includes(name.toLowerCase())) throw new Inexpressible(`the header ${name} cannot be changed`)
  }
  if ([...set, ...add].some(({ value }) => !value)) throw new Inexpressible('nginx does not send an empty header')
}

/** What the client sent in this header, with a comma if there was anything. */
function sentBefore(name: string, shared: Blocks): string {
  const sent = headerVariable(name)
  const variable = `sent_${nameFor(sent)}`
  shared.add(block(`map ${sent} $${variable}`, ['"" "";', `default "${sent},";`]))
  return `\${${variable}}`
}

/** A location that sets one header inherits none, so this repeats the usual ones. */
export function requestHeaders(changes: HeaderChanges[], { module, front, text }: Spelling, shared: Blocks): string[] {
  if (changes.length === 0) return []
  const headers = new Map(
    Object.entries(usualHeaders(front)[module]).map(([name, value]) => [name.toLowerCase(), { name, value }]),
  )
  const put = (name: string, value: string) => headers.set(name.toLowerCase(), { name, value })
  for (const { set = [], add = [], remove = [] } of changes) {
    check({ set }, FRAMING)
    check({ add, remove }, [...FRAMING, 'host'])
    for (const name of remove) put(name, '')
    for (const { name, value } of set) put(name, text(value))
    for (const { name, value } of add) {
      const ours = headers.get(name.toLowerCase())?.value
      put(name, (ours === undefined ? sentBefore(name, shared) : ours && `${ours},`) + text(value))
    }
  }
  return [...headers.values()].map(({ name, value }) => `${module}_set_header ${name} ${quote(value)};`)
}

export function responseHeaders(
  changes: HeaderChanges[],
  { module, text }: Spelling,
): { hide: string[]; add: string[] } {
  const hidden = new Set<string>()
  let added: { name: string; value: string }[] = []
  for (const { set = [], add = [], remove = [] } of changes) {
    check({ set, add, remove }, OWN_IN_RESPONSES)
    const replaced = [...remove, ...set.map(({ name }) => name)].map((name) => name.toLowerCase())
    for (const name of replaced) hidden.add(name)
    added = [...added.filter(({ name }) => !replaced.includes(name.toLowerCase())), ...set, ...add]
  }
  return {
    hide: [...hidden].map((name) => `${module}_hide_header ${name};`),
    add: added.map(({ name, value }) => `add_header ${name} ${quote(text(value))} always;`),
  }
}
