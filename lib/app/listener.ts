// An address that stays open while the routes and the certificate behind it are replaced.
import { readFile } from 'node:fs/promises'
import { Server as HttpsServer } from 'node:https'
import { createSecureContext } from 'node:tls'
import type { Config } from '../config/schema.ts'
import { messageOf, type Secrets } from '../contract/index.ts'
import { createServer, type ServerParts } from '../http/server.ts'
import { decodeText } from '../support/text.ts'
import type { Revision } from './revision.ts'

/** With Node's 511, a flood of deliveries that each open a connection has some of them reset. */
const BACKLOG = 4096

export interface Listener {
  url: string
  /** Does all that can fail, and returns the function that switches over. No connection is closed. */
  prepare(next: Revision): Promise<() => void>
  close(patience: number): Promise<void>
}

async function readTls(files: Config['listen']['tls'], secrets: Secrets): Promise<ServerParts['tls']> {
  if (!files) return undefined
  const read = (key: keyof typeof files) =>
    readFile(secrets.path(files[key])).then(decodeText, (cause: unknown) => {
      throw new Error(`listen.tls.${key} cannot be read: ${messageOf(cause)}`, { cause })
    })
  const tls = { cert: await read('certFile'), key: await read('keyFile') }
  try {
    if (!tls.cert || !tls.key) throw new Error('a file is empty')
    createSecureContext(tls)
  } catch (cause) {
    throw new Error(`listen.tls: expected a certificate and its key, in PEM: ${messageOf(cause)}`, { cause })
  }
  return tls
}

/** Without `at`, it follows each revision's `listen`. */
export async function listen(first: Revision, at?: Config['listen']): Promise<Listener> {
  async function appFor(revision: Revision) {
    const { log, secrets } = revision.runtime
    const tls = await readTls((at ?? revision.config.listen).tls, secrets)
    const app = createServer({ log, secrets, tls })
    revision.addRoutes(app)
    await app.ready()
    return { app, tls }
  }

  const { app: front } = await appFor(first)
  const { server } = front
  const { host, port } = at ?? first.config.listen
  const url = await front.listen({ host, port, backlog: BACKLOG }).catch((cause: unknown) => {
    throw new Error(`Cannot listen on ${host}, port ${port}: ${messageOf(cause)}`, { cause })
  })

  async function prepare(next: Revision): Promise<() => void> {
    const { app, tls } = await appFor(next)
    return () => {
      if (tls && server instanceof HttpsServer) server.setSecureContext(tls)
      server.removeAllListeners('request').on('request', (request, response) => app.routing(request, response))
    }
  }

  async function close(patience: number): Promise<void> {
    // A caller that never finishes its request would keep the server open.
    const hangUp = setTimeout(() => server.closeAllConnections(), patience)
    await front.close()
    clearTimeout(hangUp)
  }

  return { url, prepare, close }
}
