// What a generated endpoint says about where it came from. It is kept on the object, where the endpoint's own key can
// read it, and where it outlasts the table.
import { z } from 'zod'
import { HEALTH_ANNOTATION, type Chain, type KubeObject } from '../../contract/index.ts'
import { jsonIn } from '../../providers/ngrok/fields.ts'
import { unique } from '../../support/collections.ts'

export const PROVENANCE_ANNOTATION = 'gatehouse.dev/generated-for'

const served = z.object({
  host: z.string(),
  /** An Ingress or a Service in the endpoint's namespace. */
  kind: z.string(),
  name: z.string(),
  /** That object's health annotation. */
  health: z.string().optional(),
})

const provenance = z.object({
  serves: z.array(served),
  /** It only takes what a host's endpoint forwards to it. */
  internal: z.boolean().optional(),
  /** It is a cloud endpoint because the mapping strategy asked for one. */
  verbose: z.boolean().optional(),
  /** What limits access to it, such as `policy login`. */
  restrictions: z.array(z.string()).optional(),
})

export type Served = z.output<typeof served>
export type Provenance = z.output<typeof provenance>

export const provenanceOf = ({ metadata }: KubeObject): Provenance | undefined =>
  jsonIn(metadata.annotations?.[PROVENANCE_ANNOTATION], provenance)

export function servedFor({ kind, metadata: { name, annotations } }: KubeObject, host: string): Served {
  return { host, kind, name, health: annotations?.[HEALTH_ANNOTATION] }
}

export const hostsAmong = (serves: Served[]): string[] => unique(serves.map(({ host }) => host))

export function servedHosts(endpoint: KubeObject): string[] | undefined {
  const serves = provenanceOf(endpoint)?.serves
  return serves && hostsAmong(serves)
}

/** The hosts that a generated endpoint serves, each with as much of the object that names it as a chain needs. */
export function sourcesOf(endpoint: KubeObject): Pick<Chain, 'host' | 'object'>[] | undefined {
  return provenanceOf(endpoint)?.serves.map(({ host, kind, name, health = '' }) => {
    const metadata = { ...endpoint.metadata, name, annotations: { [HEALTH_ANNOTATION]: health } }
    return { host, object: { ...endpoint, kind, metadata } }
  })
}
