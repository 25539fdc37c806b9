// The nginx variables that users may name. An unknown one would stop nginx, and some give away more than was meant.
import { Inexpressible, literal } from '../../../support/nginx.ts'

/** None of them can hold a line break, so none can add a header of its own. */
const HEADER_VARIABLES = [
  ...['host', 'msec', 'proxy_add_x_forwarded_for', 'remote_addr', 'remote_port', 'request_id', 'request_method'],
  ...['request_uri', 'scheme', 'server_port', 'server_protocol', 'ssl_cipher', 'ssl_client_escaped_cert'],
  ...['ssl_client_fingerprint', 'ssl_client_s_dn', 'ssl_client_verify', 'ssl_protocol', 'time_iso8601'],
]

/** A key is only hashed and compared, so it may hold any part of the request. */
const KEY_VARIABLES = [
  ...HEADER_VARIABLES,
  'args',
  'binary_remote_addr',
  'remote_user',
  'server_addr',
  'server_name',
  'uri',
]
const REQUEST_PART = /^(http|cookie|arg)_[a-z0-9_]{1,64}$/i

/** By the time that they are read, nginx's own hold where the request was sent inside it. */
const OURS = new Map([
  ['uri', 'path'],
  ['server_port', 'port'],
])

function expanding(text: string, takes: (name: string) => boolean): string {
  return text.replace(/\$(?:\{(\w+)\}|(\w+))?/g, (whole, braced?: string, bare?: string) => {
    const name = braced ?? bare ?? ''
    return takes(name) ? `\${${OURS.get(name) ?? name}}` : literal(whole)
  })
}

/** Like `literal`, but for the listed variables. */
export const withHeaderVariables = (text: string): string => expanding(text, (name) => HEADER_VARIABLES.includes(name))

/** As text, a misspelt variable would put every client under one key. */
export function asKey(text: string): string {
  return expanding(text, (name) => {
    if (name === '' || KEY_VARIABLES.includes(name) || REQUEST_PART.test(name)) return name !== ''
    throw new Inexpressible(`the variable $${name.slice(0, 64)} is not supported`)
  })
}

/** nginx puts a realm between quotes as it is. */
export const asRealm = (text: string): string => literal(text.replace(/["\\]/g, '\\$&'))
