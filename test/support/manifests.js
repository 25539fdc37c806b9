import { sliceFor } from '../../infra/sandbox/endpoints.ts'

export const namespace = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })

/** `where` is `namespace/name`, or a name in `default`. */
export function metadata(where, more = {}) {
  const [name, inNamespace = 'default'] = where.split('/').reverse()
  return { name, namespace: inNamespace, ...more }
}

export const service = (where, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: metadata(where),
  spec: { ports: [{ name: 'http', port: 80 }], ...spec },
})

/** The EndpointSlice of `service(where)`, with one pod. */
export const endpoints = (where, ready = true) => sliceFor(service(where), ready)

export const configMap = (where, data, more) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: metadata(where, more),
  data,
})

export const secret = (where, stringData, type) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: metadata(where),
  stringData,
  type,
})

export const path = (value, name = 'web', { pathType = 'Prefix', port = { number: 80 } } = {}) => ({
  path: value,
  pathType,
  backend: { service: { name, port } },
})

export const rule = (host, ...paths) => ({ host, http: { paths: paths.length > 0 ? paths : [path('/')] } })

export const ingress = (where, rules, { annotations, ...spec } = {}) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: metadata(where, { annotations }),
  spec: { ingressClassName: 'cloudflare-tunnel', rules, ...spec },
})
