import type { V1CustomResourceDefinition } from '@kubernetes/client-node'
import { z } from 'zod'
import { apiVersionOf, type Kind, type Reader, type Resource } from '../../contract/index.ts'
import { CRD, kindOf } from '../../kube/kinds.ts'
import { objectResource, type Manifest } from '../../kube/object-driver.ts'
import type { Stored } from '../../kube/objects.ts'
import { crdFor } from '../../manifests/crd.ts'
import { all } from '../../support/batches.ts'
import type { Spec } from './crd.ts'
import { isBefore } from './image.ts'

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

/** It validates nothing and keeps every field: the image checks these objects itself. */
export function definitionResource({ kind, shortName, since }: Definition): Resource {
  const manifest = crdFor(kind, {
    fields: { spec: z.looseObject({}).optional(), status: z.looseObject({}).optional() },
    shortNames: shortName ? [shortName] : undefined,
    alsoServes: since && ['v1alpha1'],
  })
  return objectResource(CRD, manifest as Manifest, { createOnly: true, removal: 'retain' })
}

/** Says which of the existing CRDs do not serve the version that this image asks for. */
export async function outdatedDefinitions(kube: Reader, spec: Spec): Promise<string[]> {
  const watched = definitionsFor(spec).filter((definition) => definition !== GLOBAL || spec.globalConfiguration)
  const problems = await all(
    watched.map(async (definition) => {
      const { kind, since } = definition
      const version = since && isBefore(spec, ...since) ? 'v1alpha1' : kind.version
      const live = await kube.get<Stored<V1CustomResourceDefinition>>(CRD, undefined, crdName(definition))
      if (!live || live.spec.versions.some(({ name, served }) => served && name === version)) return []
      return [`The CRD ${crdName(definition)} does not serve ${apiVersionOf({ ...kind, version })}`]
    }),
  )
  return problems.flat()
}
