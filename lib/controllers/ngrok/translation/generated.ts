// The endpoints that a translation asks for, and what can be told of those that are there.
import type { KubeObject, Kind } from '../../../contract/index.ts'
import { originOf } from '../../../providers/ngrok/url.ts'
import { sha256 } from '../../../support/hash.ts'
import { DEFAULT_DESCRIPTION, DEFAULT_METADATA, metadataText, type AgentSpec } from '../crds.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import { AGENT } from '../kinds.ts'
import { provenanceOf, type Provenance, type Served } from '../provenance.ts'
import type { Options } from './annotations.ts'
import type { EndpointManifest } from './endpoint-object-driver.ts'
import type { Policy } from './traffic-policy.ts'

export type Upstream = AgentSpec['upstream']

export interface Generated extends Pick<EndpointManifest, 'spec' | 'provenance'> {
  kind: Kind
  namespace: string
  name: string
  /** The oldest of the objects that it serves. */
  owner: KubeObject
  /** The internal endpoints that it forwards to. */
  forwardsTo?: Generated[]
  /** The ids of other resources that it needs. */
  needs?: string[]
}

/** An endpoint that stays as it is, for an object whose present version is refused. */
export interface Retained {
  live: Endpoint
  owner: KubeObject
}

/** The operator's rule for the name of a generated object. */
export function generatedName(text: string): string {
  const name = text.replaceAll('*', 'wildcard')
  // It would give an invalid name where the cut falls after a dot.
  return name.length <= 63 ? name : `${name.slice(0, 54).replace(/\.$/, '')}-${sha256(name).slice(0, 8)}`
}

/** The spec of a host's own endpoint. With an upstream it is an agent's, and otherwise a cloud endpoint's. */
export function publicSpec(url: string, options: Options, policy: Policy, upstream?: Upstream): Generated['spec'] {
  const { description, metadata, binding, pooling } = options
  const common = { url, description, metadata, bindings: binding && [binding] }
  const inline = { ...policy }
  if (upstream) return { ...common, upstream, trafficPolicy: Object.keys(policy).length > 0 ? { inline } : undefined }
  // The CRD of 0.21 has only the second field.
  return { ...common, poolingEnabled: pooling, trafficPolicy: { inline, policy: inline } }
}

export function internalEndpoint(
  { owner, name, serves }: Pick<Generated, 'owner' | 'name'> & { serves: Served[] },
  url: string,
  upstream: Upstream,
): Generated {
  const described = { description: DEFAULT_DESCRIPTION, metadata: metadataText(DEFAULT_METADATA) }
  return {
    ...{ kind: AGENT, namespace: owner.metadata.namespace ?? '', name, owner },
    spec: { ...described, url, upstream, bindings: ['internal'] },
    provenance: { serves, internal: true },
  }
}

export const hostOf = ({ spec }: Endpoint): string => originOf(spec?.url ?? '')?.host ?? ''

/** The operator begins the URL of an internal endpoint with a Service's UID, or with a hash of that. */
export function isInternalEndpoint(live: Endpoint): boolean {
  const provenance = provenanceOf(live)
  return provenance ? !!provenance.internal : /^[0-9a-f]{5,8}-.+\.internal$/.test(hostOf(live))
}

export const forwardsTo = ({ spec }: Endpoint, url = ''): boolean =>
  JSON.stringify(spec?.trafficPolicy ?? {}).includes(JSON.stringify(url))

/** Whether the endpoint was made with all of these restrictions. What the operator made is taken to have been. */
export function honours(live: Endpoint, { restrictions = [] }: Pick<Provenance, 'restrictions'>): boolean {
  const made = provenanceOf(live)
  return !made || restrictions.every((it) => made.restrictions?.includes(it))
}

/** The endpoint, and those of the others that it forwards to. */
export const withInternals = (live: Endpoint, others: Endpoint[]): Endpoint[] => [
  live,
  ...others.filter((other) => isInternalEndpoint(other) && forwardsTo(live, other.spec?.url)),
]
