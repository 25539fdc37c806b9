import { isLive, isOfKind, type KubeObject, type Problem, type ResourceRecord } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import { asksForAcme, PROVIDER_ANNOTATION } from '../../providers/certificate.ts'
import { annotationField } from '../../routes/annotations.ts'
import { misfits } from '../../support/fields.ts'
import { canonicalHost } from '../../support/names.ts'
import { certificateSpec, DOMAIN, type ManagedCertificate } from './crd.ts'
import { ignoredOnCertificate, ignoredOnIngress } from './misspelt.ts'
import { certificateProblem } from './problems.ts'
import { providerOf, type ProviderName } from './providers.ts'
import { certificateKind } from './routing.ts'
import type { Settings } from './settings.ts'

/** The certificate that an object asks for. */
export interface Request {
  provider: ProviderName
  domains: string[]
}

/** An object stays with its provider unless it names another: configuring a second one must not move it. */
function chosenProvider({ metadata }: ManagedCertificate, own: ResourceRecord[], settings: Settings): string {
  const existing = own.filter(({ origin }) => origin).sort((a, b) => b.createdAt - a.createdAt)
  const latest = existing.find(isLive) ?? existing[0]
  const fallback = settings.defaultProvider ?? (settings.gcp ? 'gcp' : 'acm')
  return metadata.annotations?.[PROVIDER_ANNOTATION] ?? (latest ? providerOf(latest) : fallback)
}

function domainProblem(provider: keyof typeof DOMAIN, domains: string[]): string | undefined {
  if (domains.length === 0) return 'spec.domains is empty: name at least one domain'
  const repeated = domains.find((domain, i) => domains.indexOf(domain) !== i)
  if (repeated) return `spec.domains has a duplicate: ${repeated} is listed more than once`
  const bad = domains.find((domain) => !DOMAIN[provider].safeParse(domain).success)
  if (bad === undefined) return undefined
  const respelt = canonicalHost(bad)
  if (DOMAIN[provider].safeParse(respelt).success) return `${bad} must be written as ${respelt}`
  if (provider !== 'gcp') return `${bad} is not a domain name`
  return `Google Cloud does not issue certificates for ${bad}: it takes no wildcard, and at most 63 characters`
}

function misfitIn(object: ManagedCertificate): Problem | undefined {
  const [misfit] = misfits(certificateSpec, object.spec, 'spec')
  return misfit && certificateProblem('InvalidField', object, misfit.message, { field: misfit.field, hosts: [] })
}

/** The object's domains, or why this provider cannot take them. */
export function domainsOf(object: ManagedCertificate, provider: keyof typeof DOMAIN): string[] | Problem {
  const misfit = misfitIn(object)
  if (misfit) return misfit
  const domains = object.spec?.domains ?? []
  const message = domainProblem(provider, domains)
  return message ? certificateProblem('InvalidDomains', object, message, { field: 'spec.domains' }) : domains
}

/** Such an object is left to the ACME provider's keys. */
export const usesAcme = (object: KubeObject, { acme }: Settings): boolean => acme !== undefined && asksForAcme(object)

/** What the object asks of Google Cloud or ACM, or why it cannot have it. */
export function requestOf(object: ManagedCertificate, own: ResourceRecord[], settings: Settings): Request | Problem {
  const misfit = misfitIn(object)
  if (misfit) return misfit
  const provider = chosenProvider(object, own, settings)
  const invalid = (message: string) =>
    certificateProblem('InvalidProvider', object, message, { field: annotationField(PROVIDER_ANNOTATION) })
  if (provider === 'acme') return invalid('The provider acme is not configured: set certificates.acme')
  if (provider !== 'gcp' && provider !== 'acm')
    return invalid(`${PROVIDER_ANNOTATION} is "${provider}", and must be gcp, acm or acme`)
  if (!settings.gcp && !settings.acm && !object.metadata.annotations?.[PROVIDER_ANNOTATION])
    return invalid(
      `Only acme is configured, and an object must ask for it: annotate it with ${PROVIDER_ANNOTATION}: acme`,
    )
  if (!settings[provider]) return invalid(`The provider ${provider} is not configured`)
  const domains = domainsOf(object, provider)
  return Array.isArray(domains) ? { provider, domains } : domains
}

/** An object that names no provider is judged by the default one, since only its records show which it has had. */
export function validate(object: KubeObject, settings: Settings): Problem[] {
  if (isOfKind(object, INGRESS)) return ignoredOnIngress(object, settings.apiGroup)
  if (!isOfKind(object, certificateKind(settings.apiGroup)) || usesAcme(object, settings)) return []
  const request = requestOf(object as ManagedCertificate, [], settings)
  return [...('code' in request ? [request] : []), ...ignoredOnCertificate(object)]
}

/** Whether any provider would take it. Without its records, the one that it has had is not known. */
export const suitsAProvider = (object: ManagedCertificate, settings: Settings): boolean =>
  (['gcp', 'acm'] as const).some(
    (defaultProvider) => !('code' in requestOf(object, [], { ...settings, defaultProvider })),
  )
