import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { createServer, request } from 'node:https'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { startDnsServer } from '../../infra/sandbox/dns-server.ts'
import { startPebble } from '../../infra/sandbox/pebble.ts'
import { newPrivateKey } from '../../lib/support/x509.ts'
import { afterAll } from '../support/tap.js'

/** Pebble, and the DNS server that it asks. That serves whatever `zones.records()` returns. */
async function launch(options, cleanUp) {
  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-pebble-'))
  const zones = { records: () => [] }
  const dns = await startDnsServer(() => zones.records())
  const pebble = await startPebble({ directory, resolver: dns.address, ...options }).catch(async (error) => {
    await dns.close()
    throw error
  })
  cleanUp(async () => {
    await Promise.all([pebble.close(), dns.close()])
    await rm(directory, { recursive: true, force: true })
  })
  return { zones, dns, pebble }
}

let shared

/** Pebble, behind a proxy that notes the calls and adds what Pebble lacks, such as rate limits. */
class Authority {
  /** `{path, payload}` of every call. */
  calls = []
  /** `{match, times}`, with a `status` and a `problem` in place of the reply, or an `edit` of it. Both may add `headers`. */
  faults = []

  async start({ zones, dns, pebble }) {
    Object.assign(this, { zones, dns, pebble, before: pebble.issued().length })
    this.server = createServer(pebble.tls, (incoming, response) =>
      this.#relay(incoming, response).catch(() => response.destroy()),
    )
    await once(this.server.listen(0, '127.0.0.1'), 'listening')
    /** A new account. */
    this.settings = {
      directory: `https://127.0.0.1:${this.server.address().port}/dir`,
      certificateAuthority: pebble.tls.cert,
      accountKey: newPrivateKey(),
      agreeToTerms: true,
      domains: ['example.com'],
    }
    return this
  }

  /** How many certificates Pebble has issued since the start. */
  get issued() {
    return this.pebble.issued().length - this.before
  }

  callsTo(pattern) {
    return this.calls.filter(({ path }) => pattern.test(path))
  }

  get orders() {
    return this.callsTo(/order-plz/).map(({ payload }) => payload)
  }

  async #relay(incoming, response) {
    const { method, url: path, headers } = incoming
    const body = await text(incoming)
    const payload = body && Buffer.from(JSON.parse(body).payload, 'base64url').toString()
    this.calls.push({ path, payload: payload ? JSON.parse(payload) : undefined })
    const fault = this.faults.find(({ match, times = 1 }) => times > 0 && match.test(path))
    if (fault?.times) fault.times--
    if (fault?.status) {
      const problem = fault.problem && { type: `urn:ietf:params:acme:error:${fault.problem}`, detail: 'injected' }
      return response.writeHead(fault.status, fault.headers).end(JSON.stringify(problem ?? 'A proxy is in trouble'))
    }
    const options = { method, headers, ca: this.pebble.tls.cert }
    const [reply] = await once(request(`${this.pebble.origin}${path}`, options).end(body), 'response')
    const answer = await text(reply)
    delete reply.headers['content-length']
    response.writeHead(reply.statusCode, { ...reply.headers, ...fault?.headers })
    response.end(fault?.edit ? JSON.stringify(fault.edit(JSON.parse(answer))) : answer)
  }
}

/** With `options`, it is a Pebble of the test's own. */
export async function startAuthority(t, options) {
  const parts = await (options ? launch(options, (end) => t.teardown(end)) : (shared ??= launch({}, afterAll)))
  const authority = await new Authority().start(parts)
  t.teardown(() => authority.server.close().closeAllConnections())
  return authority
}
