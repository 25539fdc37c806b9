import { messageOf, type Context, type KeyedRecord, type Survey } from '../../contract/index.ts'
import { outputsOf } from '../../providers/certificate.ts'
import { all } from '../../support/batches.ts'
import type { AcmeProvider } from './acme/index.ts'
import { clusterIdOf } from './adoption.ts'
import type { ManagedCertificate } from './crd.ts'
import { statusCounts } from './metrics.ts'
import type { Provider, Setup } from './providers.ts'
import { ACME_KEY, certificateKind } from './routing.ts'

/** Certificates that carry this cluster's owner tag and have no record. They are only reported: one may well be serving. */
async function unrecorded(provider: Provider, records: KeyedRecord[], context: Context): Promise<string[]> {
  const names = new Set(records.map(({ name }) => name))
  const known = new Set(records.map((record) => outputsOf(record).reference))
  const [clusterId, listed] = await all([clusterIdOf(context.kube), provider.certificates.list(context, known)])
  return listed.flatMap(({ name, ownerTag: tag, outputs: { reference = name } }) =>
    tag?.clusterId === clusterId && !names.has(name)
      ? [`The certificate ${reference} of ${tag.namespace}/${tag.name} has no record; "gatehouse import" takes it back`]
      : [],
  )
}

export async function survey(
  records: KeyedRecord[],
  context: Context,
  { settings, providers }: Setup,
  acme?: AcmeProvider,
): Promise<Survey> {
  const objects = await context.kube.list<ManagedCertificate>(certificateKind(settings.apiGroup))
  const findings = await all(
    Object.values(providers).map((provider) =>
      unrecorded(provider, records, context).catch((error: unknown) => [
        `The certificates of ${provider.name} could not be listed: ${messageOf(error)}`,
      ]),
    ),
  )
  // Once there are certificates, their own records show what fails.
  const isUntried = !records.some(({ key }) => key.name.startsWith(ACME_KEY))
  const ofAcme = acme && isUntried ? await acme.tryOut(context) : []
  return { gauges: statusCounts(objects), findings: [...findings.flat(), ...ofAcme] }
}
