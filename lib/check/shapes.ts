// What the API server would refuse. The controllers rely on never being given such an object.
import { z } from 'zod'
import type { Kind } from '../contract/index.ts'
import { CONFIG_MAP, CRD, ENDPOINT_SLICE, INGRESS, INGRESS_CLASS, SECRET, SERVICE } from '../kube/kinds.ts'
import { secretData } from '../kube/objects.ts'
import { memoised } from '../support/collections.ts'
import { LABELS } from '../support/names.ts'

const text = z.string()
const texts = z.record(text, z.string('expected text; put it in quotes'))
const port = z.int().min(1).max(65535)

const host = text.max(253).regex(RegExp(`^((\\*\\.)?${LABELS})?$`), 'expected a DNS name in lower case, with no port')

const metadata = z.looseObject({
  // A role's name may also have colons and capitals.
  name: text.max(253).regex(/^[a-z0-9]([\w.:-]*\w)?$/, 'expected a name of lower-case letters, digits and hyphens'),
  namespace: text.optional(),
  labels: texts.optional(),
  annotations: texts.optional(),
})

const backend = z
  .strictObject({
    service: z
      .strictObject({
        name: text.min(1),
        port: z
          .strictObject({ number: port.optional(), name: text.optional() })
          .refine(({ number, name }) => !number !== !name, 'expected a number or a name'),
      })
      .optional(),
    resource: z.strictObject({ apiGroup: text.optional(), kind: text, name: text }).optional(),
  })
  .refine(({ service, resource }) => !service !== !resource, 'expected a service or a resource')

const path = z
  .strictObject({ path: text.optional(), pathType: z.enum(['Exact', 'Prefix', 'ImplementationSpecific']), backend })
  .refine(({ path = '', pathType }) => path.startsWith('/') || (!path && pathType === 'ImplementationSpecific'), {
    path: ['path'],
    error: 'expected a path that begins with /',
  })

const ingress = z
  .strictObject({
    ingressClassName: text.optional(),
    defaultBackend: backend.optional(),
    tls: z.array(z.strictObject({ hosts: z.array(text).optional(), secretName: text.optional() })).optional(),
    rules: z
      .array(
        z.strictObject({ host: host.optional(), http: z.strictObject({ paths: z.array(path).min(1) }).optional() }),
      )
      .optional(),
  })
  .refine(({ rules, defaultBackend }) => !!rules?.length || !!defaultBackend, 'expected rules or a defaultBackend')

const servicePort = z
  .looseObject({
    port,
    ...{ name: text.optional(), protocol: text.default('TCP'), appProtocol: text.optional() },
    targetPort: z.union([z.int(), text]).optional(),
  })
  .transform((given) => ({ ...given, targetPort: given.targetPort || given.port }))

const service = z.looseObject({
  type: text.default('ClusterIP'),
  ...{ clusterIP: text.optional(), externalName: text.optional(), loadBalancerClass: text.optional() },
  loadBalancerSourceRanges: z.array(text).optional(),
  ports: z.array(servicePort).optional(),
})

const withFields = <Shape extends z.ZodRawShape>(shape: Shape) => z.looseObject({ metadata, ...shape })

const BUILT_IN = new Map<Kind, z.ZodType>([
  [INGRESS, withFields({ spec: ingress })],
  [INGRESS_CLASS, withFields({ spec: z.looseObject({ controller: text }) })],
  [SERVICE, withFields({ spec: service })],
  [CONFIG_MAP, withFields({ data: texts.optional() })],
  [
    SECRET,
    withFields({ type: text.default('Opaque'), data: texts.optional(), stringData: texts.default({}) }).transform(
      ({ data, stringData, ...rest }) => ({ ...rest, data: { ...data, ...secretData(stringData) } }),
    ),
  ],
  [
    ENDPOINT_SLICE,
    withFields({
      endpoints: z.array(z.looseObject({ addresses: z.array(text) })).optional(),
      ports: z.array(z.looseObject({})).optional(),
    }),
  ],
])

interface Definition {
  spec: {
    group: string
    names: { kind: string }
    versions: { schema: { openAPIV3Schema: { properties?: { spec?: z.core.JSONSchema.JSONSchema } } } }[]
  }
}

/** `installed` are the objects that `gatehouse manifests` prints. A shape also fills in the defaults that the API server would. */
export function shapesFor(installed: { kind: string }[]): (kind: Kind) => z.ZodType {
  const definitions = installed.filter(({ kind }) => kind === CRD.kind) as unknown as Definition[]
  const shapes = new Map(BUILT_IN)
  return (kind) =>
    memoised(shapes, kind, () => {
      const own = definitions.find(({ spec }) => spec.group === kind.group && spec.names.kind === kind.kind)
      const spec = own?.spec.versions[0]?.schema.openAPIV3Schema.properties?.spec ?? { type: 'object' }
      return withFields({ spec: z.fromJSONSchema(spec, { defaultTarget: 'openapi-3.0' }).optional() })
    })
}

/** The API server serves these in one version, where a custom kind may have several. */
export const hasOneVersion = (kind: Kind): boolean => BUILT_IN.has(kind)
