import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import type { Response } from 'undici'
import { messageOf } from '../contract/index.ts'
import { bearerOf, isSameToken } from '../http/auth.ts'

/** Sends a request to the deployment, with the operator's credentials. */
export type Send = (method: string, path: string, query: URLSearchParams, body?: string) => Promise<Response>

/** The page and its assets, which hold no data. Nothing that a server could decode into another path fits it. */
const PAGE = /^\/admin\/([\w-]+\.\w+)?$/
const CALL = /^\/admin\/api\/[\w.]+$/

/** They describe the connection to the deployment, and fetch has undone the encoding already. */
const HOP_HEADERS = ['connection', 'keep-alive', 'transfer-encoding', 'content-length', 'content-encoding']

function refuse(response: ServerResponse, status: number, error: string): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error }))
}

async function forward(send: Send, token: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = 'GET' } = request
  const { pathname, searchParams } = new URL(request.url ?? '/', 'http://127.0.0.1')
  if (pathname === '/' || pathname === '/admin') return void response.writeHead(302, { location: '/admin/' }).end()
  if (CALL.test(pathname)) {
    // Any local user, and any web page, can reach loopback. Neither may borrow the operator's credentials.
    if (!isSameToken(bearerOf(request) ?? '', token))
      return refuse(response, 401, 'Use the token that "gatehouse dashboard" printed')
  } else if (method !== 'GET' || !PAGE.test(pathname)) return refuse(response, 404, 'There is no such route')

  const reply = await send(method, pathname, searchParams, (await text(request)) || undefined)
  const body = Buffer.from(await reply.arrayBuffer())
  const headers = [...reply.headers].filter(([name]) => !HOP_HEADERS.includes(name))
  response.writeHead(reply.status, Object.fromEntries(headers)).end(body)
}

/** A browser cannot sign for IAM, so this does it for the dashboard. */
export async function startProxy(send: Send, port: number, token: string): Promise<{ server: Server; origin: string }> {
  const server = createServer((request, response) => {
    forward(send, token, request, response).catch((error: unknown) => refuse(response, 502, messageOf(error)))
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return { server, origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }
}
