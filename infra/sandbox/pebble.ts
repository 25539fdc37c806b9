import { readFileSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Agent, request } from 'undici'
import { DAY, SECOND } from '../../lib/support/time.ts'
import { selfSigned, type KeyPair } from '../../lib/support/x509.ts'
import { installerEnv } from './offline.ts'
import { freePort, startChild, until } from './processes.ts'
import { cached, findProgram, goTools, run, say } from './tools.ts'

const VERSION = 'v2.10.3'
const LIFETIME = (90 * DAY) / SECOND

/** From PATH, else built from its Go module. */
export async function pebbleProgram(): Promise<string> {
  const installed = findProgram('pebble')
  if (installed) return installed
  const directory = await cached(`pebble-${VERSION}`, async (GOBIN) => {
    say(`Building Pebble ${VERSION} into ${GOBIN}`)
    const args = ['install', `github.com/letsencrypt/pebble/v2/cmd/pebble@${VERSION}`]
    await run(join(await goTools(), 'go'), args, undefined, { ...installerEnv(), GOBIN, CGO_ENABLED: '0' })
  })
  return join(directory, 'pebble')
}

export interface PebbleOptions {
  /** Where it keeps its configuration and its log. */
  directory: string
  /** `address:port` of the only DNS server that it asks. Without one it would ask the system's. */
  resolver: string
  /** MAC keys by their ids. With these, every account needs a binding. */
  externalAccounts?: Record<string, string>
}

export interface Pebble {
  /** `https://127.0.0.1:<port>`. The ACME directory is at `/dir`. */
  origin: string
  /** What it serves its own API with. */
  tls: KeyPair
  /** The root of the certificates that it issues. */
  root: string
  /** The serial numbers of all the certificates that it has issued. */
  issued(): string[]
  /** From now on it answers with this when it is asked when to renew the certificate. */
  suggest(certificate: string, renewalInfo: object): Promise<void>
  close(): Promise<void>
}

/** Let's Encrypt's test authority, on loopback. It validates challenges for real. */
export async function startPebble({ directory, resolver, externalAccounts }: PebbleOptions): Promise<Pebble> {
  const [api, management] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`]
  const now = Date.now()
  const validity = { notBefore: now - DAY, notAfter: now + 30 * DAY }
  const tls = await selfSigned({ subject: 'CN=pebble', names: ['127.0.0.1'], ...validity, authority: true })
  const path = (name: string) => join(directory, name)
  const pebble = {
    listenAddress: api,
    managementListenAddress: management,
    certificate: path('tls.crt'),
    privateKey: path('tls.key'),
    keyAlgorithm: 'ecdsa',
    profiles: {
      classic: { description: 'The only one, since it would pick among several at random', validityPeriod: LIFETIME },
    },
    // For releases from before profiles.
    certificateValidityPeriod: LIFETIME,
    externalAccountBindingRequired: externalAccounts !== undefined,
    externalAccountMACKeys: externalAccounts,
  }
  await writeFile(pebble.certificate, tls.cert)
  await writeFile(pebble.privateKey, tls.key)
  await writeFile(path('pebble.json'), JSON.stringify({ pebble }))

  // Left alone, it delays validations, skips some, and refuses good nonces, all at random.
  const env = { PEBBLE_VA_NOSLEEP: '1', PEBBLE_AUTHZREUSE: '0', PEBBLE_WFE_NONCEREJECT: '0' }
  const args = ['-strict', '-config', path('pebble.json'), '-dnsserver', resolver]
  const child = startChild(await pebbleProgram(), args, path('pebble.log'), { env })
  const dispatcher = new Agent({ connect: { ca: tls.cert } })
  async function ask(url: string, body?: object): Promise<string> {
    child.assertRunning()
    const reply = await request(`https://${url}`, {
      dispatcher,
      headers: { 'user-agent': 'gatehouse-sandbox' },
      method: body ? 'POST' : 'GET',
      body: body && JSON.stringify(body),
    })
    const text = await reply.body.text()
    if (reply.statusCode !== 200) throw new Error(`Pebble answered ${reply.statusCode}: ${text}`)
    return text
  }
  async function close(): Promise<void> {
    await dispatcher.destroy()
    await child.stop()
  }
  const root = await until('Pebble', () => ask(`${api}/dir`).then(() => ask(`${management}/roots/0`))).catch(
    (error: unknown) => close().then(() => Promise.reject(error as Error)),
  )
  return {
    ...{ origin: `https://${api}`, tls, root, close },
    issued: () => readFileSync(path('pebble.log'), 'utf8').match(/(?<=Issued certificate serial )\w+/g) ?? [],
    async suggest(Certificate, renewalInfo) {
      await ask(`${management}/set-renewal-info/`, { Certificate, ARIResponse: JSON.stringify(renewalInfo) })
    },
  }
}
