import { z } from 'zod'
import { asFailure, Failure, placeOf, type Context, type KubeObject, type Reader } from '../../contract/index.ts'
import { CONFIG_MAP, NAMESPACE } from '../../kube/kinds.ts'
import { sameDomains, type Listed, type Provenance } from '../../providers/certificate.ts'
import { all } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import type { ManagedCertificate } from './crd.ts'
import { TYPES, type Setup } from './providers.ts'
import { suitsAProvider } from './request.ts'
import { GKE_GROUP, type Settings } from './settings.ts'

export const STATE_CONFIG_MAP = 'managed-certificate-config'

const entry = z.object({
  Key: z.object({ Namespace: z.string(), Name: z.string() }),
  Value: z.object({ SslCertificateName: z.string().min(1) }),
})

/** A certificate found at the provider, not in the table, and traced to an object by its owner tag, GKE's state or a status. */
export interface AdoptedCertificate extends Listed {
  type: string
  owner: { namespace: string; name: string }
  provenance?: Provenance
}

export async function clusterIdOf(kube: Reader): Promise<string> {
  const namespace = await kube.get(NAMESPACE, undefined, 'kube-system')
  if (!namespace) throw new Error('The cluster has no namespace kube-system')
  return namespace.metadata.uid
}

/** Under another API group GKE's controller is still running, and its certificates are still its own. */
export const succeedsGke = ({ gcp, apiGroup }: Settings): boolean => gcp !== undefined && apiGroup === GKE_GROUP

function parseEntry(text: string): z.output<typeof entry> | undefined {
  try {
    return entry.parse(JSON.parse(text))
  } catch {
    return undefined
  }
}

/** The state of gke-managed-certs: the owner of each certificate name, and the keys that make no sense. */
export async function formerState(kube: Reader, settings: Settings) {
  type ConfigMap = KubeObject & { data?: Record<string, string> }
  const owners = new Map<string, AdoptedCertificate['owner']>()
  const unreadable: string[] = []
  const state = succeedsGke(settings)
    ? await kube.get<ConfigMap>(CONFIG_MAP, 'kube-system', STATE_CONFIG_MAP)
    : undefined
  for (const [key, text] of Object.entries(state?.data ?? {})) {
    const parsed = parseEntry(text)
    if (parsed) owners.set(parsed.Value.SslCertificateName, { namespace: parsed.Key.Namespace, name: parsed.Key.Name })
    else unreadable.push(key)
  }
  return { owners, unreadable }
}

/** Every certificate that carries this cluster's owner tag, or that GKE's state or one of the objects' status names. */
export async function listAdoptable(
  context: Context,
  { settings, providers }: Setup,
  objects: ManagedCertificate[],
): Promise<AdoptedCertificate[]> {
  const [clusterId, { owners }] = await all([clusterIdOf(context.kube), formerState(context.kube, settings)])
  const claimants = groupBy(succeedsGke(settings) ? objects : [], ({ status }) => status?.certificateName)

  function claim({
    name,
    ownerTag: tag,
    domains,
  }: Listed): Pick<AdoptedCertificate, 'owner' | 'provenance'> | undefined {
    if (tag) return tag.clusterId === clusterId ? { owner: { namespace: tag.namespace, name: tag.name } } : undefined
    if (domains.length === 0) return undefined
    const owner = owners.get(name)
    if (owner) return { owner, provenance: 'inherited' }
    const { metadata } = claimants.get(name)?.find(({ spec }) => sameDomains(spec?.domains ?? [], domains)) ?? {}
    return metadata && { owner: { namespace: metadata.namespace ?? '', name: metadata.name }, provenance: 'borrowed' }
  }

  const found = await all(
    Object.values(providers).map(async ({ name, certificates }) =>
      (await certificates.list(context)).flatMap((listed) => {
        const claimed = claim(listed)
        return claimed ? [{ ...listed, ...claimed, type: TYPES[name] }] : []
      }),
    ),
  )
  return found.flat()
}

/**
 * For objects that have no records, by name: the certificates of each, or why it is not known whether it has any. The
 * providers are listed only if one of them shows signs of having had a certificate.
 */
export async function searchForAdoptable(
  context: Context,
  setup: Setup,
  unrecorded: ManagedCertificate[],
): Promise<Map<string, AdoptedCertificate[] | Failure>> {
  // One that is refused never gets a record, so it would be searched for in every pass.
  const objects = unrecorded.filter((object) => suitsAProvider(object, setup.settings))
  if (objects.length === 0) return new Map()
  const { owners } = await formerState(context.kube, setup.settings)
  const named = new Set([...owners.values()].map(placeOf))
  const withAPast = objects.filter(({ status, metadata }) => !!status?.certificateName || named.has(placeOf(metadata)))
  if (withAPast.length === 0) return new Map()
  const found = await listAdoptable(context, setup, objects).catch(asFailure)
  if (found instanceof Failure) return new Map(withAPast.map(({ metadata }) => [metadata.name, found]))
  const places = new Set(objects.map(({ metadata }) => placeOf(metadata)))
  return groupBy(
    found.filter(({ owner }) => places.has(placeOf(owner))),
    ({ owner }) => owner.name,
  )
}
