import type { Driver } from '../../contract/index.ts'
import {
  entriesDriver,
  entriesType,
  type EntriesOutputs,
  type EntriesSpec,
  type EntriesType,
} from '../../kube/entries-driver.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { unique } from '../../support/collections.ts'

/** The annotation in which a load balancer's controller finds its certificates. */
export interface Annotation extends EntriesType {
  name: string
  /** The annotations to write when the last entry goes. */
  emptied(ingress: Ingress): Record<string, string | null>
}

export const PRE_SHARED_CERT: Annotation = {
  ...entriesType('compute-attachment', 'certificate', INGRESS, 'Attachment to the Ingress'),
  name: 'ingress.gcp.kubernetes.io/pre-shared-cert',
  emptied: () => ({ [PRE_SHARED_CERT.name]: '' }),
}

export const LISTEN_PORTS = 'alb.ingress.kubernetes.io/listen-ports'
export const HTTPS_ONLY = '[{"HTTPS":443}]'

export const CERTIFICATE_ARN: Annotation = {
  ...entriesType('acm-attachment', 'certificate', INGRESS, 'Attachment to the Ingress'),
  name: 'alb.ingress.kubernetes.io/certificate-arn',
  // The default ports are HTTPS with an ARN and plain HTTP without one, so the same write spells them out.
  emptied: ({ metadata }) => ({
    [CERTIFICATE_ARN.name]: null,
    ...(!metadata.annotations?.[LISTEN_PORTS] && { [LISTEN_PORTS]: HTTPS_ONLY }),
  }),
}

export function listIn({ metadata }: Ingress, annotation: string): string[] {
  const parts = metadata.annotations?.[annotation]?.split(',') ?? []
  return unique(parts.map((part) => part.trim()).filter((part) => part !== ''))
}

export interface Entry {
  reference: string
  /** Whether another entry is a certificate of the same object. */
  isSibling?: (reference: string) => boolean
}

/** The first entry is the default certificate, so a replacement goes right behind the one whose place it will take. */
function merge(current: Entry[], ours: Entry[], isOurs: (entry: Entry) => boolean): Entry[] {
  const references = current.map(({ reference }) => reference)
  for (const { reference, isSibling } of ours) {
    if (references.includes(reference)) continue
    const sibling = references.findLastIndex((other) => isSibling?.(other))
    references.splice(sibling < 0 ? references.length : sibling + 1, 0, reference)
  }
  const wanted = new Set(ours.map(({ reference }) => reference))
  return references.map((reference) => ({ reference })).filter((entry) => wanted.has(entry.reference) || !isOurs(entry))
}

export function attachmentDriver(annotation: Annotation): Driver<EntriesSpec<Entry>, EntriesOutputs> {
  return entriesDriver<Entry, Ingress>({
    of: annotation,
    read: (ingress) => listIn(ingress, annotation.name).map((reference) => ({ reference })),
    write(entries, ingress) {
      const value = entries.map(({ reference }) => reference).join(',')
      return { metadata: { annotations: value ? { [annotation.name]: value } : annotation.emptied(ingress) } }
    },
    identify: ({ reference }) => reference,
    merge,
  })
}
