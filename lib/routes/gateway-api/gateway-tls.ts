// The certificates that a Gateway shows to clients and to backends, and those that it asks clients for.
import type { KubeObject, Problem, Reader } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { routeProblem } from '../problems.ts'
import { resolveAuthorities, resolveCertificate, type Certificate } from './certificates.ts'
import type { GatewaySpec } from './gateway-schema.ts'
import { problemOf, terminatesTls, type Listener } from './listeners.ts'

type Tls = GatewaySpec['tls']

const INSECURE = 'AllowInsecureFallback'

export const letsAnyClientIn = (tls: Tls): boolean =>
  [tls?.frontend?.default, ...(tls?.frontend?.perPort ?? []).map((it) => it.tls)].some(
    (checks) => checks?.validation?.mode === INSECURE,
  )

async function withClients(kube: Reader, gateway: KubeObject, tls: Tls, listener: Listener): Promise<Listener> {
  const { default: everywhere, perPort = [] } = tls?.frontend ?? {}
  const { validation } = perPort.find(({ port }) => port === listener.port)?.tls ?? everywhere ?? {}
  if (!validation || listener.protocol !== 'HTTPS') return listener
  const { authorities, failed } = await resolveAuthorities(kube, gateway, validation.caCertificateRefs)
  const unresolved = listener.unresolved ?? problemOf(listener, failed)
  if (authorities) return { ...listener, unresolved, clients: { authorities, optional: validation.mode === INSECURE } }
  // Serving without the check would let in the very clients that it is meant to keep out.
  const message = `Client certificates cannot be checked. ${failed?.message ?? 'spec.tls.frontend names no authority'}`
  const closed =
    listener.closed ?? problemOf(listener, { code: 'NoValidCACertificate', message, missing: failed?.missing })
  return { ...listener, unresolved, closed, certificates: [] }
}

export function withCertificates(
  kube: Reader,
  gateway: KubeObject,
  tls: Tls,
  listeners: Listener[],
): Promise<Listener[]> {
  return all(
    listeners.map(async (listener) => {
      if (listener.refusal || !terminatesTls(listener)) return listener
      const refs = listener.tls?.certificateRefs ?? []
      const resolved = await all(refs.map((ref) => resolveCertificate(kube, listener.owner, ref)))
      const failed = resolved.find((result) => 'code' in result)
      const certificates = resolved.filter((result) => 'cert' in result)
      const own = failed ? { unresolved: problemOf(listener, failed) } : { certificates }
      return withClients(kube, gateway, tls, { ...listener, ...own })
    }),
  )
}

/** What the Gateway shows to the backends that it reaches over TLS. */
export async function clientCertificateOf(
  kube: Reader,
  gateway: KubeObject,
  tls: Tls,
): Promise<Certificate | Problem | undefined> {
  const ref = tls?.backend?.clientCertificateRef
  const resolved = ref && (await resolveCertificate(kube, gateway, ref))
  if (!resolved || 'cert' in resolved) return resolved
  const code = resolved.code === 'RefNotPermitted' ? resolved.code : 'InvalidClientCertificateRef'
  return routeProblem(code, gateway, resolved.message, {
    field: 'spec.tls.backend.clientCertificateRef',
    missing: resolved.missing,
  })
}
