import { listIn, PRE_SHARED_CERT } from '../../../lib/controllers/managed-certificate/annotations.ts'
import type { ManagedCertificate } from '../../../lib/controllers/managed-certificate/crd.ts'
import { certificateKind } from '../../../lib/controllers/managed-certificate/routing.ts'
import { GKE_GROUP } from '../../../lib/controllers/managed-certificate/settings.ts'
import { INGRESS } from '../../../lib/kube/kinds.ts'
import type { Ingress } from '../../../lib/kube/objects.ts'
import { SECOND } from '../../../lib/support/time.ts'
import { ComputeSimulator } from '../simulators/compute/index.ts'
import type { StartDemo } from './demo.ts'

export const certificatesDemo: StartDemo = async ({ kubectl }) => {
  const compute = await new ComputeSimulator().start()
  compute.project.provisioningTime = 2 * SECOND
  return {
    title: 'Managed certificates',
    simulated: ["Compute Engine's certificate API (it issues in seconds; Google takes up to an hour)"],
    sections: { certificates: { gcp: compute.settings(), overlap: '10s' } },
    examples: ['certificates.yaml'],
    async report() {
      const objects = await kubectl.list<ManagedCertificate>(certificateKind(GKE_GROUP))
      const attached = (await kubectl.list<Ingress>(INGRESS)).flatMap((ingress) =>
        listIn(ingress, PRE_SHARED_CERT.name).map((certificate) => ({ certificate, ingress: ingress.metadata.name })),
      )
      compute.project.serve(attached.map(({ certificate }) => certificate))
      const states = objects.flatMap(({ metadata, spec, status }) =>
        status?.certificateStatus ? [`${metadata.name} (${String(spec?.domains)}) is ${status.certificateStatus}`] : [],
      )
      return {
        lines: [
          ...states,
          ...attached.map(({ certificate, ingress }) => `${certificate} is on the Ingress ${ingress}`),
        ],
        settled: objects.some(({ status }) => status?.certificateStatus === 'Active'),
      }
    },
    close: () => compute.close(),
  }
}
