import type { KubeConfig } from '@kubernetes/client-node'
import type { RequestOptions } from 'node:https'
import { isIPv6 } from 'node:net'
import { messageOf, type Clock, type SecretRef, type Secrets } from '../contract/index.ts'
import { isLoopback } from '../support/loopback.ts'
import { HOUR, MINUTE, SECOND } from '../support/time.ts'
import { NoSuchCluster, type Connection, type Credentials } from './api.ts'
import type { Eks } from './eks.ts'

/** Where an API server is. */
export interface Endpoint {
  server: string
  /** PEM, the same in base64, or the path of a file. */
  certificateAuthority?: SecretRef
}

/** Files and credential plug-ins are consulted again after this long, which picks up a rotation. */
const CREDENTIALS_LIFETIME = 30 * SECOND
/** EKS accepts a token for 15 minutes, but the SDK may sign it with credentials that have only five left. */
const EKS_TOKEN_LIFETIME = 4 * MINUTE

const POD_CREDENTIALS = '/var/run/secrets/kubernetes.io/serviceaccount'

/** Remembers an answer for a while, and a failure not at all. */
function refreshed<T>(load: () => Promise<T>, clock: Clock, lifetime = CREDENTIALS_LIFETIME): () => Promise<T> {
  let held: { until: number; answer: Promise<T> } | undefined
  return () => {
    if (!held || held.until <= clock.now()) {
      held = { until: clock.now() + lifetime, answer: load() }
      held.answer.catch(() => (held = undefined))
    }
    return held.answer
  }
}

async function credentialsOf(config: KubeConfig): Promise<Credentials> {
  const cluster = config.getCurrentCluster()
  if (!cluster) throw new Error(`it has no cluster for the context "${config.getCurrentContext()}"`)
  // The client refuses plain HTTP. On loopback, where `kubectl proxy` listens, there is nobody to overhear it.
  const { protocol, hostname } = new URL(cluster.server)
  if (protocol === 'http:' && isLoopback(hostname)) Object.assign(cluster, { skipTLSVerify: true })
  const options: RequestOptions = {}
  await config.applyToHTTPSOptions(options)
  const { ca, cert, key, rejectUnauthorized, auth } = options
  const basic = auth ? { authorization: `Basic ${Buffer.from(auth).toString('base64')}` } : undefined
  return {
    server: cluster.server,
    headers: { ...basic, ...(options.headers as Record<string, string> | undefined) },
    tls: { ca, cert, key, rejectUnauthorized, servername: cluster.tlsServerName },
    proxy: cluster.proxyUrl,
  }
}

/** A string is a path; any other reference gives the content. */
export function byKubeconfig(
  source: SecretRef,
  context: string | undefined,
  secrets: Secrets,
  clock: Clock,
): Connection {
  const file = typeof source === 'string' ? source : 'file' in source ? source.file : undefined
  let config: KubeConfig | undefined
  return refreshed(async () => {
    // The client's entry point loads every generated API, which takes most of a second.
    const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js')
    try {
      config ??= new KubeConfig()
      if (file) config.loadFromFile(secrets.path(file))
      else config.loadFromString(await secrets.read(source))
      if (context) config.setCurrentContext(context)
      const credentials = await credentialsOf(config)
      secrets.conceal(/^\w+ (.+)/.exec(credentials.headers.Authorization ?? '')?.[1] ?? '')
      return credentials
    } catch (cause) {
      // A YAML error quotes the lines around it, which may hold a token.
      const why = messageOf(cause).split('\n', 1).join()
      const path = file && secrets.path(file)
      const { code, path: missing } = cause as NodeJS.ErrnoException
      // The tools that destroy a cluster tend to delete its kubeconfig too.
      const Problem = code === 'ENOENT' && missing === path ? NoSuchCluster : Error
      throw new Problem(`The kubeconfig ${path ? `${path} ` : ''}cannot be used: ${why}`, { cause })
    }
  }, clock)
}

export async function certificateAuthority(ref: SecretRef | undefined, secrets: Secrets): Promise<string | undefined> {
  if (ref === undefined) return undefined
  const value = typeof ref === 'string' ? ref : await secrets.read(ref)
  const pem = [value, Buffer.from(value, 'base64').toString()].find((text) => text.includes('-----BEGIN'))
  return pem ?? secrets.read({ file: value })
}

export function byToken(endpoint: Endpoint, token: () => Promise<string>, secrets: Secrets, clock: Clock): Connection {
  return refreshed(
    async () => ({
      server: endpoint.server,
      headers: { authorization: `Bearer ${await token()}` },
      tls: { ca: await certificateAuthority(endpoint.certificateAuthority, secrets) },
    }),
    clock,
  )
}

/** The pod's own ServiceAccount. The kubelet replaces the token file every hour or so. */
export function byPod(secrets: Secrets, clock: Clock, env = process.env, directory = POD_CREDENTIALS): Connection {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = env
  if (!host) return () => Promise.reject(new Error('inCluster works only in a pod: KUBERNETES_SERVICE_HOST is not set'))
  const endpoint = {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    certificateAuthority: { file: `${directory}/ca.crt` },
  }
  return byToken(endpoint, () => secrets.read({ file: `${directory}/token` }), secrets, clock)
}

/** Without a `server`, EKS is asked for it. */
export function byIam(eks: Eks, given: Partial<Endpoint>, secrets: Secrets, clock: Clock): Connection {
  const load = refreshed(async () => new (await import('./eks.ts')).EksCluster(eks, clock), clock, Infinity)
  const locate = refreshed(
    async () =>
      given.server
        ? { server: given.server, ca: await certificateAuthority(given.certificateAuthority, secrets) }
        : (await load()).describe(),
    clock,
    HOUR,
  )
  async function signIn(): Promise<Credentials> {
    try {
      const { server, ca } = await locate()
      const token = await (await load()).token()
      secrets.conceal(token)
      return { server, headers: { authorization: `Bearer ${token}` }, tls: { ca } }
    } catch (cause) {
      throw new Error(`Cannot sign in to the EKS cluster ${eks.name}: ${messageOf(cause)}`, { cause })
    }
  }
  return refreshed(signIn, clock, EKS_TOKEN_LIFETIME)
}
