// The official client signs in with a kubeconfig. This adds only what it does not do as kubectl does.
import type { Cluster, User } from '@kubernetes/client-node'
// The client's entry point loads every generated API, which takes most of a second.
import { bufferFromFileOrString, KubeConfig } from '@kubernetes/client-node/dist/config.js'
import { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js'
import { execFile, type ChildProcess } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import type { RequestOptions } from 'node:https'
import { delimiter, dirname, resolve } from 'node:path'
import { createSecureContext } from 'node:tls'
import { parseAllDocuments } from 'yaml'
import { messageOf, type SecretRef, type Secrets } from '../contract/index.ts'
import { proxyAt } from '../support/agents.ts'
import { isLoopback } from '../support/loopback.ts'
import { decodeText, oneLine } from '../support/text.ts'
import { SECOND } from '../support/time.ts'
import { NoSuchCluster, type Credentials } from './api.ts'

const PATHS = ['certificate-authority', 'client-certificate', 'client-key'] as const

type Kind = 'context' | 'cluster' | 'user'
type TextField = (typeof PATHS)[number] | Kind | 'server' | 'proxy-url' | 'token' | 'tokenFile' | 'as' | 'as-uid'

/** What we read of a context, a cluster or a user. The client gets the rest too. */
interface Fields extends Partial<Record<TextField | 'certificate-authority-data', string>> {
  'insecure-skip-tls-verify'?: boolean
  'as-groups'?: string[]
  'as-user-extra'?: Record<string, string[]>
  'auth-provider'?: { config?: { 'idp-issuer-url'?: string | URL; 'id-token'?: string } }
  extensions?: { name: string; extension: unknown }[]
  exec?: { command?: string; apiVersion?: string; env?: object[]; provideClusterInfo?: boolean }
}

type Lists = Partial<Record<`${Kind}s`, ({ name?: string | number } & Partial<Record<Kind, Fields>>)[]>>
type File = Lists & { 'current-context'?: string; directory: string }
type Entry = Fields & { at: string; directory: string }

function parse(text: string, directory: string): File {
  const [document] = parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: 'silent' })
  // The parser's own message quotes the lines around it, which may hold a token.
  if (document?.errors[0]) throw new Error(`line ${document.errors[0].linePos?.[0].line ?? 1} is not valid YAML`)
  return { ...(document?.toJS({ maxAliasCount: 10_000 }) as Lists | undefined), directory }
}

/** A whole fleet may share one large file, which each of its clusters reads again and again. */
const lastRead = new Map<string, { text: string; file: File }>()

/** One path, or several as in KUBECONFIG, of which some may be missing. */
function filesAt(list: string, locate: (path: string) => string): File[] {
  const listed = list.split(delimiter).filter(Boolean).map(locate).filter(existsSync)
  return (existsSync(locate(list)) || listed.length === 0 ? [locate(list)] : listed).map((path) => {
    const [text, last] = [decodeText(readFileSync(path)), lastRead.get(path)]
    const file = last?.text === text ? last.file : parse(text, dirname(path))
    lastRead.set(path, { text, file })
    return file
  })
}

/** `{env: KUBECONFIG}` holds paths, where any other reference holds the content. */
async function filesIn(ref: SecretRef, secrets: Secrets): Promise<File[]> {
  const value = await secrets.read(ref)
  if (typeof ref === 'string' || !('env' in ref) || /^\{|\n/.test(value)) return [parse(value, '.')]
  if (value.split(delimiter).some(existsSync)) return filesAt(value, (path) => resolve(path))
  throw new Error(`${ref.env} holds neither a kubeconfig nor the path of one`)
}

/** Of several files the first that has the name wins, and the entry's paths start at that file. */
function entryIn(files: File[], kind: Kind, name = ''): Entry {
  const isNamed = (entry: { name?: string | number }) => entry.name == name
  const file = files.find((own) => own[`${kind}s`]?.some(isNamed))
  if (!file) throw new Error(name ? `there is no ${kind} "${name}"` : `the context names no ${kind}`)
  const entry = { ...file[`${kind}s`]?.find(isNamed)?.[kind], at: `${kind}s[${name}]`, directory: file.directory }
  for (const field of PATHS) {
    const path = (entry[field] &&= resolve(file.directory, entry[field]))
    if (path && !existsSync(path)) throw new Error(`${entry.at}.${field}: there is no file ${path}`)
  }
  return entry
}

function clusterOf({ at, directory: _, ...cluster }: Entry) {
  const server = cluster.server?.includes('://') ? cluster.server : `https://${cluster.server ?? ''}`
  if (!URL.canParse(server)) throw new Error(`${at}.server: expected an https:// URL`)
  const insecure = /^(true|yes|on)$/i.test(String(cluster['insecure-skip-tls-verify']))
  const isPlain = server.startsWith('http:')
  // On loopback, where `kubectl proxy` listens, there is nobody to overhear it.
  if (isPlain && !insecure && !cluster['proxy-url'] && !isLoopback(new URL(server).hostname))
    throw new Error(`${at}.server: the HTTP protocol is not allowed beyond loopback without insecure-skip-tls-verify`)
  const proxy = cluster['proxy-url'] ? proxyAt(cluster['proxy-url'], `${at}.proxy-url`).href : undefined
  return { ...cluster, server, 'proxy-url': proxy, 'insecure-skip-tls-verify': insecure || isPlain || undefined }
}

function userOf({ at, directory, tokenFile, exec, ...user }: Entry, { extensions, ...cluster }: Fields): Fields {
  const path = tokenFile && resolve(directory, tokenFile)
  // The file is the one that gets rotated, so it wins.
  const token = (path && existsSync(path) && decodeText(readFileSync(path)).trim()) || user.token
  if (path && !token) throw new Error(`${at}.tokenFile: ${path} is missing or empty`)
  if (token || !exec) return { ...user, token }

  const { command = '', apiVersion = 'client.authentication.k8s.io/v1beta1' } = exec
  const ca = bufferFromFileOrString(cluster['certificate-authority'], cluster['certificate-authority-data'])
  const config = extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension
  const info = { ...cluster, 'certificate-authority-data': ca?.toString('base64'), config }
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? info : undefined }
  const told = { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }) }
  const beside = command.includes('/') && existsSync(resolve(directory, command))
  return {
    ...user,
    exec: { ...exec, command: beside ? resolve(directory, command) : command, env: [...(exec.env ?? []), told] },
  }
}

/** The client sends `as` alone, which would act with other rights than were written. */
function impersonation(user: Entry): Credentials['headers'] {
  const extra = Object.entries(user['as-user-extra'] ?? {}).map(
    ([key, all]) => [`extra-${encodeURIComponent(key)}`, all] as const,
  )
  const given = [['user', user.as], ['uid', user['as-uid']], ['group', user['as-groups']], ...extra] as const
  const headers = given.flatMap(([name, value]) =>
    value?.length === 0 || !value ? [] : [[`impersonate-${name}`, value] as const],
  )
  if (!user.as && headers.length > 0)
    throw new Error(`${user.at}.as: expected one beside as-uid, as-groups and as-user-extra`)
  return Object.fromEntries(headers)
}

/** One context of a kubeconfig. It is never anonymous: it has a credential, or its error names the entry. */
export class Kubeconfig {
  /** What the client has learnt, for as long as the entry stays the same. It refreshes tokens inside `user`. */
  #kept?: {
    entry: string
    user: User
    tokenCache: Record<string, { status?: { expirationTimestamp?: string } } | null>
  }

  constructor(
    private readonly source: SecretRef,
    private readonly context: string | undefined,
    private readonly secrets: Secrets,
    private readonly pluginTimeout: number,
  ) {}

  async credentials(): Promise<Credentials> {
    const { source, secrets } = this
    const file = typeof source === 'string' ? source : 'file' in source ? source.file : undefined
    try {
      return await this.#signIn(file ? filesAt(file, (path) => secrets.path(path)) : await filesIn(source, secrets))
    } catch (cause) {
      const path = file && secrets.path(file)
      const { code, path: missing } = cause as NodeJS.ErrnoException
      // The tools that destroy a cluster tend to delete its kubeconfig too.
      const Problem = code === 'ENOENT' && missing === path ? NoSuchCluster : Error
      throw new Problem(`The kubeconfig ${path ? `${path} ` : ''}cannot be used: ${messageOf(cause)}`, { cause })
    }
  }

  async #signIn(files: File[]): Promise<Credentials> {
    const name = this.context ?? files.map((file) => file['current-context']).find(Boolean)
    if (!name) throw new Error('current-context is not set; set it, or "context" beside "kubeconfig"')
    const context = entryIn(files, 'context', name)
    const cluster = clusterOf(entryIn(files, 'cluster', context.cluster))
    // Over plain HTTP, whatever listens signs in for us.
    const isPlain = cluster.server.startsWith('http:')
    const entry: Entry = isPlain && !context.user ? context : entryIn(files, 'user', context.user)
    const [user, headers] = [userOf(entry, cluster), impersonation(entry)]
    try {
      const options = await this.#ask(cluster, user)
      const { ca, cert, key, servername, rejectUnauthorized, auth, until } = options
      const { Authorization = '' } = options.headers as Record<string, string | undefined>
      const bearer = /^Bearer\s+(\S.*)/s.exec(Authorization)?.[1]?.trim()
      const secret = bearer ?? (auth && Buffer.from(auth).toString('base64'))
      if (!secret && !(cert && key) && !isPlain)
        throw new Error('got neither a token, a password, nor a client-certificate with its client-key')
      if (secret && /[^\x20-\x7e]/.test(secret)) throw new Error('expected a token that is one line of ASCII')
      if (cert) createSecureContext({ cert, key })
      if (secret) this.secrets.conceal(secret)
      if (secret) headers.authorization = `${bearer ? 'Bearer' : 'Basic'} ${secret}`
      const proxy = cluster['proxy-url'] === undefined ? undefined : new URL(cluster['proxy-url'])
      const tls = { ca, cert, key, servername, rejectUnauthorized }
      return { server: cluster.server, headers, tls, proxy, until, onRefused: () => this.#forget() }
    } catch (error) {
      this.#forget()
      const field = user.exec ? '.exec' : user['auth-provider'] ? '.auth-provider' : ''
      // JSON's errors quote what the plug-in printed, so they are not kept as the cause either.
      const why = error instanceof SyntaxError ? 'expected JSON' : oneLine(messageOf(error), 500)
      throw new Error(`${entry.at}${field}: ${why}`)
    }
  }

  /** The client is new each time, since an old one would go on asking for an OIDC token that it has just refreshed. */
  async #ask(cluster: object, user: Fields): Promise<RequestOptions & { until?: number }> {
    const client = new KubeConfig()
    client.loadFromString(JSON.stringify({ clusters: [{ name: 'c', cluster }], users: [{ name: 'u', user }] }))
    const [own, loaded] = [...client.clusters, ...client.users] as [Cluster, User]
    const entry = JSON.stringify(loaded)
    const kept = (this.#kept = this.#kept?.entry === entry ? this.#kept : { entry, user: loaded, tokenCache: {} })
    client.loadFromClusterAndUser(own, kept.user)
    // It hands the issuer to a library that takes only a URL.
    const provider = (kept.user.authProvider as Fields['auth-provider'])?.config
    if (provider?.['idp-issuer-url']) provider['idp-issuer-url'] = URL.parse(String(provider['idp-issuer-url'])) ?? ''

    // It would wait for a plug-in for ever, and has no option for that.
    let plugin: ChildProcess | undefined
    const execFn = (command: string, args: string[], options: object) => {
      plugin = execFile(command, args, { ...options, timeout: this.pluginTimeout, killSignal: 'SIGKILL' })
      plugin.stdin?.end()
      return plugin
    }
    for (const authenticator of Reflect.get(client, 'authenticators') as object[])
      if ('execFn' in authenticator) Object.assign(authenticator, { execFn, tokenCache: kept.tokenCache })

    const options: RequestOptions = {}
    await client.applyToHTTPSOptions(options).catch((error: unknown) => {
      if (!plugin?.pid || plugin.exitCode === 0) throw error
      throw new Error(`${plugin.spawnfile} ${plugin.killed ? 'did not finish in time' : 'failed'}. ${messageOf(error)}`)
    })
    const expiry = Date.parse(kept.tokenCache.u?.status?.expirationTimestamp ?? '')
    const until = expiry || OpenIDConnectAuth.expirationFromToken(provider?.['id-token'] ?? '') * SECOND || Infinity
    return { ...options, until }
  }

  #forget(): void {
    if (this.#kept) this.#kept.tokenCache = {}
  }
}
