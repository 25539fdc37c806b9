// From a kubeconfig's cluster and user to what a request needs.
import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { delimiter, resolve } from 'node:path'
import { createSecureContext } from 'node:tls'
import { messageOf, type SecretRef, type Secrets } from '../contract/index.ts'
import { isLoopback } from '../support/loopback.ts'
import { proxyAt } from '../support/proxy.ts'
import { decodeText } from '../support/text.ts'
import { NoSuchCluster, type Credentials } from './api.ts'
import type { CredentialPlugins, Identity } from './credential-plugins.ts'
import {
  parseKubeconfig,
  readKubeconfig,
  select,
  USER_FIELDS,
  type ClusterEntry,
  type Entry,
  type Kubeconfig,
  type UserEntry,
} from './kubeconfig.ts'

/** Puts a field's name before whatever goes wrong with it. */
async function about<T>(field: string, use: () => T | Promise<T>): Promise<T> {
  try {
    return await use()
  } catch (cause) {
    throw new Error(`${field}: ${messageOf(cause)}`, { cause })
  }
}

const textAt = async (directory: string, path: string) => decodeText(await readFile(resolve(directory, path)))

/** From `<field>-data`, or else from the file that `<field>` names. */
async function pemIn({ fields, at, directory }: Entry<Record<string, unknown>>, field: string) {
  const [data, path] = [fields[`${field}-data`], fields[field]] as (string | undefined)[]
  if (!data && !path) return undefined
  return about(`${at}.${field}${data ? '-data' : ''}`, async () => {
    const pem = path && !data ? await textAt(directory, path) : decodeText(Buffer.from(data ?? '', 'base64'))
    if (!pem.includes('-----BEGIN')) throw new Error(`expected PEM${data ? ' in base64' : ''}`)
    return pem
  })
}

function serverOf({ fields: { server, 'insecure-skip-tls-verify': insecure }, at }: ClusterEntry): URL {
  const address = server.includes('://') ? server : `https://${server}`
  if (!/^https?:/i.test(address) || !URL.canParse(address)) throw new Error(`${at}.server: expected an https:// URL`)
  const url = new URL(address)
  // On loopback, where `kubectl proxy` listens, there is nobody to overhear it.
  if (url.protocol === 'http:' && !isLoopback(url.hostname) && !insecure)
    throw new Error(`${at}.server: the HTTP protocol is not allowed beyond loopback without insecure-skip-tls-verify`)
  return url
}

function clusterInfo({ fields: { extensions, ...fields } }: ClusterEntry, ca: string | undefined): object {
  return {
    ...fields,
    'certificate-authority': undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  }
}

/** The file is the one that gets rotated, so it wins for as long as it can be read. */
async function tokenOf({ fields, at, directory }: UserEntry): Promise<string | undefined> {
  const { token, tokenFile = fields['token-file'] } = fields
  if (!tokenFile) return token
  const reading = about(`${at}.tokenFile`, async () => {
    const content = (await textAt(directory, tokenFile)).trim()
    if (!content) throw new Error('the file is empty')
    return content
  })
  return token ? reading.catch(() => token) : reading
}

/** As in kubectl, a plug-in is asked only when the entry holds no credential itself. */
async function identityOf(user: UserEntry, cluster: object, plugins: CredentialPlugins): Promise<Identity> {
  const { fields, at, directory } = user
  const { exec, 'auth-provider': provider, username } = fields
  const own = {
    token: await tokenOf(user),
    cert: await pemIn(user, 'client-certificate'),
    key: await pemIn(user, 'client-key'),
  }
  if (own.cert && !own.key) throw new Error(`${at}.client-key: expected one beside client-certificate`)
  if (own.token ?? username) return own
  if (provider) return { ...own, ...(await about(`${at}.auth-provider`, () => plugins.authProvider(provider.config))) }
  return exec && !own.cert ? about(`${at}.exec`, () => plugins.exec(exec, directory, cluster)) : own
}

function impersonation({ fields, at }: UserEntry): Credentials['headers'] {
  const { as, 'as-uid': uid, 'as-groups': groups = [], 'as-user-extra': extra = {} } = fields
  const further = [
    ['impersonate-uid', uid ? [uid] : []] as const,
    ['impersonate-group', groups] as const,
    ...Object.entries(extra).map(
      ([key, values = []]) => [`impersonate-extra-${encodeURIComponent(key)}`, values] as const,
    ),
  ].filter(([, values]) => values.length > 0)
  if (!as && further.length > 0) throw new Error(`${at}.as: expected one beside as-uid, as-groups and as-user-extra`)
  return as ? { 'impersonate-user': as, ...Object.fromEntries(further) } : {}
}

function authorization({ fields, at }: UserEntry, given: string | undefined, secrets: Secrets): Credentials['headers'] {
  const { username, password = '' } = fields
  const token = given?.trim()
  if (token && /[^\x20-\x7e]/.test(token)) throw new Error(`${at}: expected a token that is one line of ASCII`)
  const value = token ?? (username && Buffer.from(`${username}:${password}`).toString('base64'))
  if (!value) return {}
  secrets.conceal(value)
  return { authorization: `${token ? 'Bearer' : 'Basic'} ${value}` }
}

function anonymous(user: UserEntry | undefined): Error {
  if (!user) return new Error('the context names no user')
  const unknown = Object.keys(user.fields).filter((field) => ![...USER_FIELDS, 'extensions'].includes(field))
  // In `{token:abc}` the secret has become a key.
  const named = unknown.filter((field) => /^[A-Za-z_-]{1,30}$/.test(field))
  return new Error(
    `${user.at}: expected token, tokenFile, client-certificate, exec, auth-provider or username` +
      (named.length > 0 ? `, but it has ${named.join(', ')}` : ''),
  )
}

async function credentialsIn(
  { cluster, user }: ReturnType<typeof select>,
  plugins: CredentialPlugins,
  secrets: Secrets,
): Promise<Credentials> {
  const { 'insecure-skip-tls-verify': insecure, 'tls-server-name': servername, 'proxy-url': proxy } = cluster.fields
  const server = serverOf(cluster)
  const ca = await pemIn(cluster, 'certificate-authority')
  const { token, cert, key, until } = user ? await identityOf(user, clusterInfo(cluster, ca), plugins) : {}
  const headers = user ? { ...authorization(user, token, secrets), ...impersonation(user) } : {}
  // Over plain HTTP, whatever listens signs in for us.
  if (server.protocol === 'https:' && !cert && !headers.authorization) throw anonymous(user)
  if (user && cert)
    await about(`${user.at}: client-certificate and client-key`, () => createSecureContext({ cert, key }))
  return {
    server: `${server.origin}${server.pathname.replace(/\/+$/, '')}`,
    headers,
    tls: { ca, cert, key, servername, rejectUnauthorized: !insecure },
    proxy: proxy === undefined ? undefined : proxyAt(proxy, `${cluster.at}.proxy-url`),
    until,
    onRefused: () => plugins.forget(),
  }
}

/** One path, or several as in KUBECONFIG, of which some may be missing. */
async function filesAt(list: string, locate: (path: string) => string): Promise<Kubeconfig[]> {
  const listed = list.split(delimiter).filter(Boolean).map(locate).filter(existsSync)
  const paths = existsSync(locate(list)) || listed.length === 0 ? [locate(list)] : listed
  return Promise.all(
    paths.map((path) => (paths.length > 1 ? about(path, () => readKubeconfig(path)) : readKubeconfig(path))),
  )
}

/** `{env: KUBECONFIG}` holds paths, where any other variable holds the content. */
async function filesIn(ref: SecretRef, secrets: Secrets): Promise<Kubeconfig[]> {
  const value = await secrets.read(ref)
  const isPaths = typeof ref === 'object' && 'env' in ref && !/^\{|\n/.test(value)
  if (isPaths && value.split(delimiter).some(existsSync)) return filesAt(value, (path) => resolve(path))
  if (isPaths) throw new Error(`${ref.env} holds neither a kubeconfig nor the path of one`)
  return [parseKubeconfig(value, secrets.path('.'))]
}

/** Never anonymous: it has a credential, or its error names the field that should have given one. */
export async function signIn(
  source: SecretRef,
  context: string | undefined,
  plugins: CredentialPlugins,
  secrets: Secrets,
): Promise<Credentials> {
  const file = typeof source === 'string' ? source : 'file' in source ? source.file : undefined
  try {
    const files = await (file ? filesAt(file, (path) => secrets.path(path)) : filesIn(source, secrets))
    return await credentialsIn(select(files, context), plugins, secrets)
  } catch (cause) {
    const path = file && secrets.path(file)
    const { code, path: missing } = cause as NodeJS.ErrnoException
    // The tools that destroy a cluster tend to delete its kubeconfig too.
    const Problem = code === 'ENOENT' && missing === path ? NoSuchCluster : Error
    throw new Problem(`The kubeconfig ${path ? `${path} ` : ''}cannot be used: ${messageOf(cause)}`, { cause })
  }
}
