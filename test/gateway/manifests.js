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
export const filter = (type, value) => ({
  type,
  [type.replace(/^URL|^CORS|^./, (start) => start.toLowerCase())]: value,
})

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

/** It is its own certificate authority. */
export const keyPair = (name) =>
  selfSigned({
    subject: `CN=${name}`,
    names: [name],
    notBefore: Date.now() - DAY,
    notAfter: Date.now() + DAY,
    authority: true,
  })

export const authority = (where, { cert }) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: metadata(where),
  data: { 'ca.crt': cert },
})

export const route = (kind, where, rules, spec) => ({ ...httpRoute(where, rules, spec), kind })

export const listenerSet = (where, listeners, parentRef = { name: 'edge' }) => ({
  ...{ apiVersion: API, kind: 'ListenerSet', metadata: metadata(where) },
  spec: { parentRef, listeners },
})

export const backendTls = (where, target, validation) => ({
  ...{ apiVersion: API, kind: 'BackendTLSPolicy', metadata: metadata(where) },
  spec: { targetRefs: [{ group: '', kind: 'Service', ...target }], validation },
})

const OF_FABRIC = 'gateway.nginx.org'

/** One of NGINX Gateway Fabric's policies. `target` is such as `HTTPRoute/shop`. */
export function policy(kind, where, target, spec) {
  const [targetKind, name] = target.split('/')
  const ref = { group: targetKind === 'Service' ? '' : API.split('/')[0], kind: targetKind, name }
  const targets = kind === 'ClientSettingsPolicy' ? { targetRef: ref } : { targetRefs: [ref] }
  return { apiVersion: `${OF_FABRIC}/v1alpha1`, kind, metadata: metadata(where), spec: { ...targets, ...spec } }
}

export const basicAuth = (where, secretName, realm = 'Staff') => ({
  ...{ apiVersion: `${OF_FABRIC}/v1alpha1`, kind: 'AuthenticationFilter', metadata: metadata(where) },
  spec: { type: 'Basic', basic: { realm, secretRef: { name: secretName } } },
})

export const extension = (name, kind = 'AuthenticationFilter') =>
  filter('ExtensionRef', { group: OF_FABRIC, kind, name })

export const tlsSecret = (where, { cert, key }) =>
  secret(where, { 'tls.crt': cert, 'tls.key': key }, 'kubernetes.io/tls')
