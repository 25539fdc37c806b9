import type { KubeConfig } from '@kubernetes/client-node'
import type { RequestOptions } from 'node:https'
import { messageOf, type SecretRef, type Secrets } from '../contract/index.ts'
import { SECOND } from '../support/time.ts'
import type { Connection, Credentials } from './api.ts'

/** How a cluster is reached. */
export interface Reach {
  kubeconfig?: string
  context?: string
  server?: string
  /** PEM, the same in base64, or the path of a file. */
  certificateAuthority?: SecretRef
  token?: SecretRef
}

/** Files and credential plug-ins are consulted again after this long, which picks up a rotation. */
const CREDENTIALS_LIFETIME = 30 * SECOND

export function refreshed(load: Connection, lifetime = CREDENTIALS_LIFETIME): Connection {
  let held: { until: number; credentials: Promise<Credentials> } | undefined
  return () => {
    if (!held || held.until <= Date.now()) {
      held = { until: Date.now() + lifetime, credentials: load() }
      held.credentials.catch(() => (held = undefined))
    }
    return held.credentials
  }
}

async function credentialsOf(config: KubeConfig): Promise<Credentials> {
  const cluster = config.getCurrentCluster()
  if (!cluster) throw new Error(`it has no cluster for the context "${config.getCurrentContext()}"`)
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

function byKubeconfig(path: string, context: string | undefined): Connection {
  let config: KubeConfig | undefined
  return async () => {
    // The client's entry point loads every generated API, which takes most of a second.
    const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js')
    try {
      config ??= new KubeConfig()
      config.loadFromFile(path)
      if (context) config.setCurrentContext(context)
      return await credentialsOf(config)
    } catch (cause) {
      // A YAML error quotes the lines around it, which may hold a token.
      throw new Error(`The kubeconfig ${path} cannot be used: ${messageOf(cause).split('\n', 1).join()}`, { cause })
    }
  }
}

export async function certificateAuthority(ref: SecretRef | undefined, secrets: Secrets): Promise<string | undefined> {
  if (ref === undefined) return undefined
  const value = typeof ref === 'string' ? ref : await secrets.read(ref)
  const pem = [value, Buffer.from(value, 'base64').toString()].find((text) => text.includes('-----BEGIN'))
  return pem ?? secrets.read({ file: value })
}

export function connectionTo(reach: Reach, secrets: Secrets): Connection {
  const { kubeconfig, context, server, token } = reach
  if (kubeconfig) return refreshed(byKubeconfig(secrets.path(kubeconfig), context))
  if (!server || !token) throw new Error('A cluster needs a kubeconfig, or a server and a token')
  return refreshed(async () => ({
    server,
    headers: { authorization: `Bearer ${await secrets.read(token)}` },
    tls: { ca: await certificateAuthority(reach.certificateAuthority, secrets) },
  }))
}
