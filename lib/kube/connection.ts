import { isIPv6 } from 'node:net'
import { messageOf, type Clock, type SecretRef, type Secrets } from '../contract/index.ts'
import { HOUR, MINUTE, SECOND } from '../support/time.ts'
import type { Connection, Credentials } from './api.ts'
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

/** Remembers an answer for a while, or until the answer's own time is up, and a failure not at all. */
function refreshed<T extends object>(
  load: () => Promise<T & { until?: number }>,
  clock: Clock,
  lifetime = CREDENTIALS_LIFETIME,
): () => Promise<T> {
  let held: { until: number; answer: Promise<T> } | undefined
  return () => {
    if (held && held.until > clock.now()) return held.answer
    const answer = load()
    const fresh = (held = { until: clock.now() + lifetime, answer })
    answer.then(
      ({ until = Infinity }) => (fresh.until = Math.min(fresh.until, Math.max(until, clock.now() + SECOND))),
      () => (fresh.until = 0),
    )
    return answer
  }
}

/** A string is a path; any other reference gives the content. */
export function byKubeconfig(
  source: SecretRef,
  context: string | undefined,
  secrets: Secrets,
  clock: Clock,
  pluginTimeout = 30 * SECOND,
): Connection {
  const open = async () => new (await import('./kubeconfig.ts')).Kubeconfig(source, context, secrets, pluginTimeout)
  const load = refreshed(open, clock, Infinity)
  return refreshed(async () => (await load()).credentials(), clock)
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
