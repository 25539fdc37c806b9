import { once } from 'node:events'
import { request as plain } from 'node:http'
import { request as secure } from 'node:https'
import { text } from 'node:stream/consumers'

/** Starts a request on a connection of its own. The path is sent exactly as given; `sni` makes it HTTPS. */
export function begin(door, path, { host = 'example.com', headers, sni, ...options } = {}) {
  const send = sni === undefined ? plain : secure
  const tls = { servername: sni, rejectUnauthorized: false }
  return send({
    ...door,
    path,
    agent: false,
    maxHeaderSize: 1 << 20,
    headers: { host, ...headers },
    ...tls,
    ...options,
  })
}

/** `answer` is the Service that echoed the request, or else the status; `seen` is what that Service received. */
export async function replyTo(request) {
  const [response] = await once(request, 'response')
  const certificate = response.socket.getPeerCertificate?.().subject?.CN
  const body = await text(response)
  const seen = response.statusCode === 200 && body.startsWith('{') ? JSON.parse(body) : undefined
  return { answer: seen?.service ?? response.statusCode, headers: response.headers, seen, certificate }
}

export const send = (door, path, { body, ...options } = {}) => replyTo(begin(door, path, options).end(body))

/** Checks rows of `[path, expected answer, request options]`. */
export async function expectAnswers(t, ask, rows) {
  for (const [path, expected, options] of rows)
    t.equal(
      (await ask(path, options)).answer,
      expected,
      `${path} ${JSON.stringify(options ?? {})} is answered by ${expected}`,
    )
}

/** How many of so many requests each answer got. */
export async function tally(count, ask) {
  const counts = {}
  for (let sent = 0; sent < count; sent += 20)
    for (const { answer } of await Promise.all(Array.from({ length: 20 }, ask)))
      counts[answer] = (counts[answer] ?? 0) + 1
  return counts
}
