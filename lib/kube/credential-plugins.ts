// The programs that a kubeconfig asks for credentials: `exec`, and the `auth-provider` that came before it.
import { execFile } from 'node:child_process'
import { resolve } from 'node:path'
import { z } from 'zod'
import type { Clock } from '../contract/index.ts'
import { isPlainObject } from '../support/hash.ts'
import { oneLine } from '../support/text.ts'
import { SECOND } from '../support/time.ts'
import type { Exec } from './kubeconfig.ts'

const TIMEOUT = 30 * SECOND
/** So that a credential does not expire on its way to the server. */
const MARGIN = 10 * SECOND

export interface Identity {
  token?: string
  cert?: string
  key?: string
  /** When to stop using it. */
  until?: number
}

const present = z
  .string()
  .nullish()
  .transform((value) => (value === '' || value === null ? undefined : value))

const execCredential = z.object({
  status: z.object({
    token: present,
    clientCertificateData: present,
    clientKeyData: present,
    expirationTimestamp: present,
  }),
})

/** The JSON that a program prints. No message quotes it. */
function outputOf(command: string, args: string[], env: NodeJS.ProcessEnv, hint = ''): Promise<unknown> {
  return new Promise((succeed, fail) => {
    const options = { env: { ...process.env, ...env }, timeout: TIMEOUT, killSignal: 'SIGKILL' } as const
    const child = execFile(command, args, options, (error, stdout, stderr) => {
      const failWith = (what: string) => fail(new Error(oneLine(`${command} ${what}`, 500)))
      if (error?.code === 'ENOENT') return failWith(`is not installed. ${hint}`)
      if (error?.killed) return failWith(`did not finish within ${TIMEOUT / SECOND}s. ${stderr}`)
      if (error) return failWith(`failed (${String(error.code ?? error.signal)}). ${stderr}`)
      try {
        succeed(JSON.parse(stdout))
      } catch {
        failWith('did not print JSON')
      }
    })
    child.stdin?.end()
  })
}

const lastUse = (expiry: unknown): number | undefined =>
  (typeof expiry === 'string' && Date.parse(expiry) - MARGIN) || undefined

async function runExec(exec: Exec, directory: string, cluster: object): Promise<Identity> {
  const { command, args = [], env = [], apiVersion = 'client.authentication.k8s.io/v1beta1' } = exec
  if (exec.interactiveMode === 'Always') throw new Error('interactiveMode is Always, but there is nobody to answer')
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? cluster : undefined }
  const variables = {
    ...Object.fromEntries(env.map(({ name, value = '' }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  }
  const program = command.includes('/') ? resolve(directory, command) : command
  const status = execCredential.safeParse(await outputOf(program, args, variables, exec.installHint)).data?.status
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status ?? {}
  if (!token && !(cert && key))
    throw new Error(`${command} printed neither status.token nor status.clientCertificateData with clientKeyData`)
  return { token, cert, key, until: lastUse(expirationTimestamp) }
}

function expiryOfJwt(token: string): number {
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()
  return Number(/"exp"\s*:\s*(\d+)/.exec(claims)?.[1] ?? Infinity) * SECOND
}

/** `path` is as in `{.credential.access_token}`. */
const valueAt = (output: unknown, path: string): unknown =>
  (path.match(/[^{}.]+/g) ?? []).reduce((value, key) => (isPlainObject(value) ? value[key] : undefined), output)

async function askProvider(config: Partial<Record<string, string>>, now: number): Promise<Identity> {
  const { 'id-token': idToken, 'access-token': accessToken, 'cmd-path': command, expiry } = config
  if (idToken && expiryOfJwt(idToken) > now) return { token: idToken }
  if (accessToken && (lastUse(expiry) ?? Infinity) > now) return { token: accessToken }
  // A refresh token may be good for one use, and spending it would sign kubectl out.
  if (!command)
    throw new Error(
      'it has no id-token or access-token that is still valid, and Gatehouse does not refresh one; use an exec plug-in',
    )
  const { 'cmd-args': args = '', 'token-key': tokenKey = '{.access_token}', 'expiry-key': expiryKey = '' } = config
  const output = await outputOf(command, args.match(/\S+/g) ?? [], {})
  const token = valueAt(output, tokenKey)
  if (typeof token !== 'string' || !token) throw new Error(`${command} printed nothing at token-key`)
  return { token, until: lastUse(valueAt(output, expiryKey)) }
}

/** Keeps what a plug-in gave until it expires, the server refuses it, or the plug-in's settings change. */
export class CredentialPlugins {
  #held?: { settings: string; identity: Identity }

  constructor(private readonly clock: Clock) {}

  /** `cluster` is what `provideClusterInfo` hands over. */
  exec(exec: Exec, directory: string, cluster: object): Promise<Identity> {
    return this.#kept([exec, cluster], () => runExec(exec, directory, cluster))
  }

  authProvider(config: Partial<Record<string, string>> = {}): Promise<Identity> {
    return this.#kept(config, () => askProvider(config, this.clock.now()))
  }

  forget(): void {
    this.#held = undefined
  }

  async #kept(given: object, ask: () => Promise<Identity>): Promise<Identity> {
    const settings = JSON.stringify(given)
    if (this.#held?.settings !== settings || (this.#held.identity.until ?? 0) <= this.clock.now())
      this.#held = { settings, identity: await ask() }
    return this.#held.identity
  }
}
