import type { V1CustomResourceDefinition } from '@kubernetes/client-node'
import { apiVersionOf, type Kind, type Reader, type Resource, type View } from '../../contract/index.ts'
import { CRD, kindOf } from '../../kube/kinds.ts'
import { KEY_ANNOTATION, objectResource } from '../../kube/object-driver.ts'
import type { Stored } from '../../kube/objects.ts'
import { crdFor } from '../../manifests/crd.ts'
import { all } from '../../support/batches.ts'
import { memoised } from '../../support/collections.ts'
import { digest } from '../../support/hash.ts'
import type { Spec } from './crd.ts'
import { IMAGE_SCHEMAS, UNTYPED } from './image-schemas.ts'
import { isBefore } from './image.ts'
import { isManagedElsewhere } from './ownership.ts'

/** A kind that the image watches. While one is not served, the image serves nothing, not even plain Ingresses. */
export interface Definition {
  kind: Kind
  shortName?: string
  /** The release from which the image asks for this version. Earlier ones ask for `v1alpha1`. */
  since?: [major: number, minor: number]
}

const NGINX = 'k8s.nginx.org/v1'
const WAF = 'appprotect.f5.com/v1beta1'
const DOS = 'appprotectdos.f5.com/v1beta1'

export const ROUTING: Definition[] = [
  { kind: kindOf(NGINX, 'VirtualServer', 'virtualservers'), shortName: 'vs' },
  { kind: kindOf(NGINX, 'VirtualServerRoute', 'virtualserverroutes'), shortName: 'vsr' },
  { kind: kindOf(NGINX, 'TransportServer', 'transportservers'), shortName: 'ts', since: [3, 4] },
  { kind: kindOf(NGINX, 'Policy', 'policies'), shortName: 'pol', since: [1, 10] },
]
const GLOBAL: Definition = {
  kind: kindOf(NGINX, 'GlobalConfiguration', 'globalconfigurations'),
  shortName: 'gc',
  since: [3, 4],
}
const FIREWALL: Definition[] = [
  { kind: kindOf(WAF, 'APPolicy', 'appolicies') },
  { kind: kindOf(WAF, 'APLogConf', 'aplogconfs') },
  { kind: kindOf(WAF, 'APUserSig', 'apusersigs') },
]
const DENIAL_OF_SERVICE: Definition[] = [
  { kind: kindOf(DOS, 'APDosPolicy', 'apdospolicies') },
  { kind: kindOf(DOS, 'APDosLogConf', 'apdoslogconfs') },
  { kind: kindOf(DOS, 'DosProtectedResource', 'dosprotectedresources') },
]

export const DEFINITIONS = [...ROUTING, GLOBAL, ...FIREWALL, ...DENIAL_OF_SERVICE]

export const crdName = ({ kind }: Definition): string => `${kind.resource}.${kind.group}`

/** GlobalConfiguration is among them even before a resource names one, since it has to be written first. */
export const definitionsFor = ({ enableCRDs, nginxPlus, appProtect, appProtectDos }: Spec): Definition[] => [
  ...(enableCRDs === false ? [] : [...ROUTING, GLOBAL]),
  ...(nginxPlus && appProtect?.enable ? FIREWALL : []),
  ...(nginxPlus && appProtectDos?.enable ? DENIAL_OF_SERVICE : []),
]

type Crd = Stored<V1CustomResourceDefinition>

/** The hash of the schema that we wrote. Our owner tag outlives someone's applying NGINX's own CRD over ours. */
const SCHEMA_ANNOTATION = 'gatehouse.dev/schema'

const schemaHashes = ({ spec }: Crd): string[] => spec.versions.map(({ schema }) => digest(schema))

function crdOf({ kind, shortName, since }: Definition, { spec, status }: typeof UNTYPED) {
  const crd = crdFor(kind, {
    fields: { spec: spec.optional(), status: status.optional() },
    shortNames: shortName ? [shortName] : undefined,
    alsoServes: since && ['v1alpha1'],
  }) as Crd
  const [hash = ''] = schemaHashes(crd)
  return { hash, crd: { ...crd, metadata: { ...crd.metadata, annotations: { [SCHEMA_ANNOTATION]: hash } } } }
}

const made = new Map<Definition, ReturnType<typeof crdOf>>()

/** Whether we created it, and its schema is still the one that we gave it. Without a hash, that had no types. */
function isAsWeLeftIt(definition: Definition, live: Crd, key: string): boolean {
  const { annotations = {} } = live.metadata
  if (annotations[KEY_ANNOTATION] !== key || isManagedElsewhere(live)) return false
  const written = annotations[SCHEMA_ANNOTATION] ?? crdOf(definition, UNTYPED).hash
  return schemaHashes(live).every((hash) => hash === written)
}

/** A CRD that is missing is created. Of one that is ours, only the schema is brought up to date. */
export async function definitionResource({ kube, context }: View, definition: Definition): Promise<Resource> {
  const { crd, hash } = memoised(made, definition, () =>
    crdOf(definition, IMAGE_SCHEMAS[definition.kind.kind] ?? UNTYPED),
  )
  // The driver makes the same read, and reports it if it fails.
  const live = await kube.get<Crd>(CRD, undefined, crdName(definition)).catch(() => undefined)
  if (!live || schemaHashes(live).includes(hash) || !isAsWeLeftIt(definition, live, context.key))
    return objectResource(CRD, crd, { createOnly: true, removal: 'retain' })

  const schema = crd.spec.versions[0]?.schema
  const { group, scope, names, versions } = live.spec
  const upgraded = {
    // The write is refused if someone has replaced the CRD since it was read.
    metadata: { ...crd.metadata, resourceVersion: live.metadata.resourceVersion },
    spec: { group, scope, names, versions: versions.map((version: object) => ({ ...version, schema })) },
  }
  return objectResource(CRD, upgraded, { removal: 'retain' })
}

/** Says which of the existing CRDs do not serve the version that this image asks for. */
export async function outdatedDefinitions(kube: Reader, spec: Spec): Promise<string[]> {
  const watched = definitionsFor(spec).filter((definition) => definition !== GLOBAL || spec.globalConfiguration)
  const problems = await all(
    watched.map(async (definition) => {
      const { kind, since } = definition
      const version = since && isBefore(spec, ...since) ? 'v1alpha1' : kind.version
      const live = await kube.get<Crd>(CRD, undefined, crdName(definition))
      if (!live || live.spec.versions.some(({ name, served }) => served && name === version)) return []
      return [`The CRD ${crdName(definition)} does not serve ${apiVersionOf({ ...kind, version })}`]
    }),
  )
  return problems.flat()
}
