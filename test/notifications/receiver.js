import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

export const SECRET_PATH = '/services/T000/B000/the-secret-part'

/** A destination on loopback. While `status` is `undefined` it never answers. */
export async function startReceiver(t) {
  const receiver = { status: 200, headers: {}, attempts: [], messages: [] }
  const server = createServer(async (request, response) => {
    const body = await json(request)
    const { status, headers } = receiver
    receiver.attempts.push({ url: request.url, headers: request.headers, body })
    if (status === 200) receiver.messages.push(body)
    if (status) response.writeHead(status, headers).end(`POST ${request.url}`)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return Object.assign(receiver, { url: `http://127.0.0.1:${server.address().port}${SECRET_PATH}` })
}
