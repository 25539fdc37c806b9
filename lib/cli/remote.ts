import { readFile } from 'node:fs/promises'
import type { Server } from 'node:http'
// Node 20's own fetch never settles when its first connection is cut.
import { fetch, getGlobalDispatcher, type Response } from 'undici'
import { messageOf, USER_HEADER } from '../contract/index.ts'
import { proxyFor, through } from '../support/agents.ts'
import { tunnelThrough } from '../support/dispatchers.ts'
import { isPlainObject } from '../support/hash.ts'
import { decodeText } from '../support/text.ts'
import { MINUTE } from '../support/time.ts'
import { isLoopback } from '../support/loopback.ts'
import { typed, type Call, type Client } from './client.ts'
import type { Options } from './options.ts'
import type { Send } from './proxy.ts'
import type { Authorise } from './sigv4.ts'
import { osUser } from './user.ts'

/** As long as a Lambda function can run. */
const TIMEOUT = 15 * MINUTE

const FUNCTION_URL = /\.lambda-url\.([a-z0-9-]+)\.on\.aws$/

/** The address of the dashboard will do too, since that is the one which people have at hand. */
function baseOf(address: string): URL {
  if (!/^https?:\/\//.test(address) || !URL.canParse(address))
    throw new Error('--url must start with https:// or http://')
  const { origin, pathname, protocol, hostname } = new URL(address)
  if (protocol === 'http:' && !isLoopback(hostname))
    throw new Error(`Credentials are not sent to ${hostname} in the clear: http:// is for loopback only`)
  return new URL(`${origin}${pathname.replace(/(\/admin(\/api)?)?\/*$/, '')}/`)
}

async function tokenIn({ token, tokenFile }: Options): Promise<string | undefined> {
  const given = (tokenFile === undefined ? token : decodeText(await readFile(tokenFile)))?.trim()
  if (given === '') throw new Error('The token is empty')
  // The error that fetch has for this would print the token.
  if (given && /[^\x20-\x7e]/.test(given)) throw new Error('The token must be one line of ASCII')
  return given
}

export const regionOf = (url: URL): string | undefined => FUNCTION_URL.exec(url.hostname)?.[1]

async function authoriser(base: URL, options: Options): Promise<Authorise> {
  const { awsRegion, token: given = awsRegion ? undefined : process.env.GATEHOUSE_TOKEN } = options
  const token = await tokenIn({ ...options, token: given })
  if (token)
    return () => Promise.resolve({ authorization: `Bearer ${token}`, [USER_HEADER]: encodeURIComponent(osUser()) })
  const region = awsRegion ?? regionOf(base)
  if (region) return (await import('./sigv4.ts')).signerFor(region)
  throw new Error('Give the admin token in GATEHOUSE_TOKEN or with --token-file, or sign for IAM with --aws-region')
}

async function answerIn(response: Response, origin: string): Promise<unknown> {
  const body: unknown = await response.json().catch(() => undefined)
  if (response.ok && isPlainObject(body)) return body
  const { error, Message } = isPlainObject(body) ? body : {}
  if (typeof error === 'string') throw new Error(error)
  if (response.status === 403 && Message !== undefined)
    throw new Error(`AWS refused the call. The caller needs lambda:InvokeFunctionUrl and lambda:InvokeFunction`)
  throw new Error(`${origin} answered ${response.status}, and not as Gatehouse does`)
}

export async function remoteClient(address: string, options: Options): Promise<Client> {
  const base = baseOf(address)
  const authorise = await authoriser(base, options)
  const forwarder = proxyFor(base)
  // Left to itself, undici gives up on an answer after five minutes.
  const dispatcher = (forwarder ? tunnelThrough(forwarder) : getGlobalDispatcher()).compose(
    (dispatch) => (request, handler) => dispatch({ ...request, headersTimeout: TIMEOUT }, handler),
  )
  let proxy: Server | undefined

  const send: Send = async (method, path, query, body) => {
    const url = new URL(`.${path}`, base)
    // A signature covers the query, and a "+" in it would be read in two ways.
    url.search = query.toString().replaceAll('+', '%20')
    const headers = { ...(await authorise(method, url, body)), ...(body && { 'content-type': 'application/json' }) }
    try {
      const signal = AbortSignal.timeout(TIMEOUT)
      return await fetch(url, { method, headers, body, redirect: 'manual', signal, dispatcher })
    } catch (error) {
      throw new Error(
        `${base.origin} cannot be reached${through(forwarder)}: ${messageOf((error as Error).cause ?? error)}`,
        {
          cause: error,
        },
      )
    }
  }

  const call: Call = async (method, name, input) => {
    const given = Object.entries(input).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, String(value)] as [string, string]],
    )
    const query = new URLSearchParams(method === 'GET' ? given : [])
    const body = method === 'POST' ? JSON.stringify(input) : undefined
    return answerIn(await send(method, `/admin/api/${name}`, query, body), base.origin)
  }

  return {
    ...typed(call),
    alone: false,
    helpOut: () => Promise.resolve(),
    async serveDashboard(port, token) {
      const started = await (await import('./proxy.ts')).startProxy(send, port, token)
      proxy = started.server
      return started.origin
    },
    close() {
      proxy?.close().closeAllConnections()
      return Promise.resolve()
    },
  }
}
