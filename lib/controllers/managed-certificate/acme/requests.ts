// What Gateways and ManagedCertificates ask of ACME: which names, in which Secret.
import { z } from 'zod'
import { isInside } from '../../../config/dns.ts'
import { isOfKind, type KubeObject, type Problem } from '../../../contract/index.ts'
import { SECRET } from '../../../kube/kinds.ts'
import { asksForAcme, covers, PROVIDER_ANNOTATION } from '../../../providers/certificate.ts'
import { annotationField } from '../../../routes/annotations.ts'
import { gatewaySpec, type ListenerSpec } from '../../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY } from '../../../routes/gateway-api/kinds.ts'
import { terminatesTls } from '../../../routes/gateway-api/listeners.ts'
import { fieldOf, readSpec } from '../../../routes/gateway-api/spec.ts'
import { unique } from '../../../support/collections.ts'
import { OBJECT_NAME } from '../../../support/names.ts'
import { DOMAIN, type ManagedCertificate } from '../crd.ts'
import { ignoredOnCertificate, misspeltProvider } from '../misspelt.ts'
import { certificateProblem } from '../problems.ts'
import { domainsOf } from '../request.ts'
import type { AcmeSettings } from './settings.ts'

/** One object's wish for one name in one Secret of its namespace. */
export interface Request {
  object: KubeObject
  secret: string
  host: string
  /** Why no certificate is ordered for the name. */
  refusal?: Problem
}

export interface Reading {
  object: KubeObject
  requests: Request[]
  /** All that the object shows by itself, refusals included. */
  problems: Problem[]
  /** Why nothing is known of what it asks for. Its Secrets stay as they are. */
  invalid?: Problem
}

const CERT_MANAGER = ['cert-manager.io/issuer', 'cert-manager.io/cluster-issuer']

function refusalOf(object: KubeObject, host: string, field: string, { domains }: AcmeSettings): Problem | undefined {
  const details = { field, hosts: [host] }
  if (!DOMAIN.acme.safeParse(host).success)
    return certificateProblem('InvalidDomains', object, `${host} is not a domain name`, details)
  if (isInside(host, { domains })) return undefined
  const message = `${host} is outside certificates.acme.domains (${domains.join(', ')}), so no certificate is ordered for it`
  return certificateProblem('DomainNotAllowed', object, message, details)
}

const unread = (object: KubeObject, invalid: Problem): Reading => ({
  object,
  requests: [],
  problems: [invalid],
  invalid,
})

const reading = (object: KubeObject, found: (Request | Problem)[]): Reading => ({
  object,
  requests: found.filter((it) => 'secret' in it),
  problems: found.flatMap((it) => ('secret' in it ? (it.refusal ?? []) : it)),
})

function readCertificate(object: ManagedCertificate, settings: AcmeSettings): Reading {
  const domains = domainsOf(object, 'acme')
  if (!Array.isArray(domains)) return unread(object, domains)
  const requests = domains.map((host, i) => {
    return {
      object,
      secret: object.metadata.name,
      host,
      refusal: refusalOf(object, host, `spec.domains[${i}]`, settings),
    }
  })
  return reading(object, [...requests, ...ignoredOnCertificate(object)])
}

/** The rest of a Gateway is its own controller's business, and may be of any implementation. */
const listenersSpec = z.object({ listeners: gatewaySpec.shape.listeners })

const listenersOf = (gateway: KubeObject) =>
  readSpec(listenersSpec, { ...gateway, spec: { listeners: fieldOf(gateway, 'listeners') } })

const secretRefs = (listener: ListenerSpec) =>
  (terminatesTls(listener) ? (listener.tls?.certificateRefs ?? []) : []).filter(
    ({ group, kind }) => group === '' && kind === SECRET.kind,
  )

function readListener(object: KubeObject, listener: ListenerSpec, field: string, settings: AcmeSettings) {
  const { name, hostname: host } = listener
  const skipped = (why: string) =>
    certificateProblem('ListenerSkipped', object, `No certificate is ordered for the listener ${name}: ${why}`, {
      field,
      hosts: host ? [host] : [],
    })
  return secretRefs(listener).map(({ name: secret, namespace }): Request | Problem => {
    if (!host) return skipped('it has no hostname')
    // A ReferenceGrant lets a Gateway read a Secret, not write it.
    if (namespace && namespace !== object.metadata.namespace)
      return skipped(`its Secret ${secret} is in another namespace. Put a ManagedCertificate of that name there`)
    if (!OBJECT_NAME.test(secret)) return skipped(`no Secret can have the name "${secret}"`)
    return { object, secret, host, refusal: refusalOf(object, host, `${field}.hostname`, settings) }
  })
}

function readGateway(object: KubeObject, settings: AcmeSettings): Reading {
  const rival = CERT_MANAGER.find((key) => object.metadata.annotations?.[key])
  if (rival) {
    const message = `The annotation ${rival} gives its Secrets to cert-manager. Remove that, or ${PROVIDER_ANNOTATION}`
    return unread(object, certificateProblem('InvalidProvider', object, message, { field: annotationField(rival) }))
  }
  const read = listenersOf(object)
  if (read.error !== undefined)
    return unread(object, certificateProblem('InvalidField', object, read.error, { field: read.field }))
  const found = read.spec.listeners.flatMap((it, i) => readListener(object, it, `spec.listeners[${i}]`, settings))
  if (found.length > 0) return reading(object, found)
  const message = 'No certificate is ordered, since no listener terminates TLS with a Secret in its certificateRefs'
  return reading(object, [certificateProblem('ListenerSkipped', object, message, { field: 'spec.listeners' })])
}

function slipsOn(gateway: KubeObject): Problem[] {
  const provider = gateway.metadata.annotations?.[PROVIDER_ANNOTATION]
  if (provider === undefined) return misspeltProvider(gateway)
  const message = `${PROVIDER_ANNOTATION} is "${provider}", and on a Gateway must be acme`
  return [certificateProblem('InvalidProvider', gateway, message, { field: annotationField(PROVIDER_ANNOTATION) })]
}

/** The object is a Gateway or a ManagedCertificate. One that has nothing to do with ACME yields nothing. */
export function readRequests(object: KubeObject, settings: AcmeSettings): Reading {
  if (!isOfKind(object, GATEWAY))
    return asksForAcme(object) ? readCertificate(object as ManagedCertificate, settings) : reading(object, [])
  return asksForAcme(object) ? readGateway(object, settings) : reading(object, slipsOn(object))
}

/** The readings of those objects that ask something of ACME, or seem to have meant to. */
export const readingsOf = (objects: KubeObject[], settings: AcmeSettings): Reading[] =>
  objects
    .map((object) => readRequests(object, settings))
    .filter(({ requests, problems }) => requests.length + problems.length > 0)

/** The Secrets of its own namespace that a Gateway serves, whoever fills them. Absent when that cannot be told. */
export function secretsOf(gateway: KubeObject): string[] | undefined {
  const read = listenersOf(gateway)
  if (read.error !== undefined) return undefined
  return read.spec.listeners
    .flatMap(secretRefs)
    .filter(({ namespace }) => !namespace || namespace === gateway.metadata.namespace)
    .map(({ name }) => name)
}

/** Let's Encrypt refuses an order in which a wildcard covers another of its names. */
export function namesToOrder(requests: Request[]): string[] {
  const hosts = unique(requests.flatMap(({ host, refusal }) => (refusal ? [] : host))).sort()
  const wildcards = hosts.filter((host) => host.startsWith('*.'))
  return hosts.filter((host) => wildcards.includes(host) || !covers(wildcards, host))
}
