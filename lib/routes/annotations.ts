// What other Ingress controllers read from annotations. An Ingress that moves to one of ours often still has them.
import type { KubeObject, Problem } from '../contract/index.ts'
import { isInDomain } from '../support/names.ts'
import { routeProblem } from './problems.ts'

/** Each stands for its subdomains too: ingress-nginx, Traefik, ALB and Application Gateway all use the first. */
const CONTROLLER_DOMAINS = [
  'ingress.kubernetes.io',
  'apisix.apache.org',
  'appprotect.f5.com',
  'appprotectdos.f5.com',
  'bunkerweb.io',
  'contour.heptio.com',
  'getambassador.io',
  'haproxy-ingress.github.io',
  'haproxy.com',
  'haproxy.org',
  'higress.io',
  'ingress.appscode.com',
  'ingress.cilium.io',
  'ingress.citrix.com',
  'ingress.pomerium.io',
  'konghq.com',
  'ngrok.com',
  'nginx.com',
  'nginx.org',
  'projectcontour.io',
  'router.openshift.io',
  'traefik.io',
  'virtual-server.f5.com',
  'zalando.org',
]

/** GKE's, and the names that many controllers have copied, under whichever domain. */
const UNMISTAKABLE = /^kubernetes\.io\/ingress\.(?!class$)|(^|\/)(\w+-source-range|auth-(url|type|secret|tls-secret))$/

/** Words, and not whole names, since each controller has many variants and adds more. */
const ACCESS_CONTROL = new RegExp(
  [
    // Who may ask.
    '(?<!un)auth|jwt|oidc|saml|satisfy|api-?key|allowed-|^access(?!-log|-control-)',
    // From where.
    '(white|black|allow|deny|block)-?list|block-|source-range|cidrs|security-group|prefix-lists|^(allow|deny)$',
    'private-ip|entry-?points|^bindings$|^acl',
    // With which certificate.
    'client-(ca|crl|cert)|mtls|tls-options|ssl-profile',
    // Firewalls, and configuration that may hold any of these.
    'modsecurity|owasp|waf|app-protect|snippet|middleware|plugin|skipper-(filter|predicate)',
    '^(config|modules|policy|policies|traffic-policy)$|^(actions|conditions|config)-',
  ].join('|'),
)

/** Values with which an annotation of those restricts nothing. */
const SWITCHED_OFF = /^\s*(|false|off|none|public)\s*$/i

export const annotationField = (name: string): string => `metadata.annotations["${name}"]`

/** The part of an annotation's name after its domain. */
export const suffixOf = (name: string): string => name.slice(name.indexOf('/') + 1)

export function isOfAController(name: string): boolean {
  if (UNMISTAKABLE.test(name)) return true
  const [domain = ''] = name.toLowerCase().split('/')
  return CONTROLLER_DOMAINS.some((known) => isInDomain(domain, known))
}

/** Whether the annotation, to a controller that read it, would limit who gets in. */
export function restrictsAccess(name: string, value: string): boolean {
  const words = suffixOf(name).toLowerCase().replace(/[._]/g, '-')
  return words === 'scheme' ? value === 'internal' : ACCESS_CONTROL.test(words) && !SWITCHED_OFF.test(value)
}

/** The value is not quoted, since it may hold a secret. */
export function accessControlIgnored(object: KubeObject, name: string): Problem {
  const message = `The annotation ${name} is not enforced: the hosts are public without the access control that it asks for`
  return routeProblem('AccessControlIgnored', object, message, { field: annotationField(name) })
}

/**
 * One Problem for each access control of another controller's, and one for all its other annotations. `counterpart`
 * gives the name of our own annotation for the same purpose, if there is one.
 */
export function foreignAnnotations(object: KubeObject, counterpart: (name: string) => string | undefined): Problem[] {
  const annotations = object.metadata.annotations ?? {}
  const foreign = Object.keys(annotations).filter(isOfAController)
  const controls = foreign.filter((name) => restrictsAccess(name, annotations[name] ?? ''))
  const others = foreign.filter((name) => !controls.includes(name))
  const problems = controls.map((name) => accessControlIgnored(object, name))
  if (!others[0]) return problems
  const named = others.map((name) => (counterpart(name) ? `${name} (did you mean "${counterpart(name)}"?)` : name))
  const message = `These annotations are another controller's, and are ignored: ${named.join(', ')}`
  return [...problems, routeProblem('ForeignAnnotation', object, message, { field: annotationField(others[0]) })]
}
