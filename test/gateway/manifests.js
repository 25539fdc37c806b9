import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { metadata, secret } from '../support/manifests.js'

export const CONTROLLER = 'gateway.nginx.org/nginx-gateway-controller'
export const API = 'gateway.networking.k8s.io/v1'
export const HTTP = { name: 'http', port: 80, protocol: 'HTTP' }

export const https = (name, secretName, more) => ({
  ...{ name, port: 443, protocol: 'HTTPS', tls: { certificateRefs: [{ name: secretName }] } },
  ...more,
})

export const gateway = (where = 'edge', spec = {}) => ({
  apiVersion: API,
  kind: 'Gateway',
  metadata: metadata(where),
  spec: { gatewayClassName: 'nginx', listeners: [HTTP], ...spec },
})

export const httpRoute = (where, rules, spec = {}) => ({
  apiVersion: API,
  kind: 'HTTPRoute',
  metadata: metadata(where),
  spec: { parentRefs: [{ name: 'edge' }], rules, ...spec },
})

/** A rule that sends a path prefix, or one match, to a Service. */
export const to = (name, match = '/', filters) => ({
  matches: [typeof match === 'string' ? { path: { value: match } } : match],
  filters,
  backendRefs: name ? [{ name, port: 80 }] : undefined,
})

/** `filter('URLRewrite', {...})`, with the field that goes with the type. */
export const filter = (type, value) => ({ type, [type.replace(/^URL|^./, (start) => start.toLowerCase())]: value })

export const nginxProxy = (where, spec) => ({
  apiVersion: 'gateway.nginx.org/v1alpha2',
  kind: 'NginxProxy',
  metadata: metadata(where),
  spec,
})

export const proxyRef = (name, namespace) => ({
  parametersRef: { group: 'gateway.nginx.org', kind: 'NginxProxy', name, namespace },
})

export const gatewayClass = (spec, name = 'nginx') => ({
  apiVersion: API,
  kind: 'GatewayClass',
  metadata: { name },
  spec: { controllerName: CONTROLLER, ...spec },
})

export const keyPair = (name) =>
  selfSigned({ subject: `CN=${name}`, names: [name], notBefore: Date.now() - DAY, notAfter: Date.now() + DAY })

export const tlsSecret = (where, { cert, key }) =>
  secret(where, { 'tls.crt': cert, 'tls.key': key }, 'kubernetes.io/tls')
