// The types of the fields that the image reads. It decodes a whole list at once, so one object with a string where a
// number is due keeps it from reading any. Every object keeps unknown fields, for the sake of newer images.
import { z } from 'zod'

const SCALARS = {
  string: z.string(),
  strings: z.array(z.string()),
  integer: z.int(),
  port: z.int().min(0).max(65535),
  boolean: z.boolean(),
  labels: z.record(z.string(), z.string()),
}

/** Plain fields by type, with spaces between their names, and then the others. */
function object(plain: Partial<Record<keyof typeof SCALARS, string>>, others: z.ZodRawShape = {}) {
  const typed = Object.entries(SCALARS).flatMap(([type, schema]) =>
    (plain[type as keyof typeof SCALARS]?.split(/\s+/) ?? []).map((name) => [name, schema] as const),
  )
  return z.looseObject({ ...Object.fromEntries(typed), ...others }).partial()
}

const list = (...fields: Parameters<typeof object>) => z.array(object(...fields))

const pairs = list({ string: 'name value' })
const toggle = object({ boolean: 'enable' })
const policies = list({ string: 'name namespace' })
const redirect = object({ string: 'url', integer: 'code' })
const reply = object({ string: 'body type', integer: 'code' }, { headers: pairs })

const proxy = object(
  { string: 'rewritePath upstream' },
  {
    requestHeaders: object({ boolean: 'pass' }, { set: pairs }),
    responseHeaders: object(
      { strings: 'hide ignore pass' },
      { add: list({ string: 'name value', boolean: 'always' }) },
    ),
  },
)
const action = object({ string: 'pass' }, { proxy, redirect, return: reply })
const splits = list({ integer: 'weight' }, { action })

const routes = list(
  { string: 'add-header-inherit dos location-snippets path route' },
  {
    ...{ action, splits, policies },
    errorPages: list({}, { codes: z.array(z.int()), redirect, return: reply }),
    matches: list({}, { action, splits, conditions: list({ string: 'argument cookie header value variable' }) }),
    routeSelector: object(
      { labels: 'matchLabels' },
      { matchExpressions: list({ string: 'key operator', strings: 'values' }) },
    ),
  },
)

const upstreams = list(
  {
    string: `backup buffer-size busy-buffers-size client-body-buffer-size client-max-body-size connect-timeout
      fail-timeout lb-method name next-upstream next-upstream-timeout read-timeout send-timeout service slow-start type`,
    integer: 'keepalive max-conns max-fails next-upstream-tries',
    port: 'backupPort port',
    boolean: 'buffering ntlm use-cluster-ip',
    labels: 'subselector',
  },
  {
    buffers: object({ string: 'size', integer: 'number' }),
    healthCheck: object(
      {
        string: 'connect-timeout grpcService interval jitter keepalive-time path read-timeout send-timeout statusMatch',
        integer: 'fails grpcStatus passes port',
        boolean: 'enable mandatory persistent',
      },
      { headers: pairs, tls: toggle },
    ),
    queue: object({ string: 'timeout', integer: 'size' }),
    sessionCookie: object({ string: 'domain expires name path samesite', boolean: 'enable httpOnly secure' }),
    tls: toggle,
  },
)

const virtualServer = object(
  {
    string: 'add-header-inherit dos host http-snippets ingressClassName server-snippets',
    boolean: 'gunzip internalRoute',
  },
  {
    ...{ policies, routes, upstreams },
    externalDNS: object(
      { string: 'recordType', integer: 'recordTTL', boolean: 'enable', labels: 'labels' },
      { providerSpecific: pairs },
    ),
    listener: object({ string: 'http https' }),
    tls: object(
      { string: 'secret' },
      {
        'cert-manager': object({
          string: 'cluster-issuer common-name duration issuer issuer-group issuer-kind renew-before usages',
          boolean: 'issue-temp-cert',
        }),
        redirect: object({ string: 'basedOn', integer: 'code', boolean: 'enable' }),
      },
    ),
  },
)

const streamCheck = object(
  { string: 'interval jitter timeout', integer: 'fails passes port', boolean: 'enable' },
  { match: object({ string: 'expect send' }) },
)

const transportServer = object(
  { string: 'host ingressClassName serverSnippets streamSnippets' },
  {
    action: object({ string: 'pass' }),
    listener: object({ string: 'name protocol' }),
    sessionParameters: object({ string: 'timeout' }),
    tls: object({ string: 'secret' }),
    upstreamParameters: object({
      string: 'connectTimeout nextUpstreamTimeout',
      integer: 'nextUpstreamTries udpRequests udpResponses',
      boolean: 'nextUpstream',
    }),
    upstreams: list(
      {
        string: 'backup failTimeout loadBalancingMethod name service',
        integer: 'maxConns maxFails',
        port: 'backupPort port',
      },
      { healthCheck: streamCheck },
    ),
  },
)

const cache = object(
  {
    string: 'cacheKey cacheZoneName cacheZoneSize inactive levels maxSize minFree time',
    strings: 'allowedMethods cachePurgeAllow cacheUseStale',
    integer: 'cacheMinUses',
    boolean: 'cacheBackgroundUpdate cacheRevalidate overrideUpstreamCache useTempPath',
  },
  {
    allowedCodes: z.array(z.unknown().meta({ 'x-kubernetes-int-or-string': true })),
    conditions: object({ strings: 'bypass noCache' }),
    lock: object({ string: 'age timeout', boolean: 'enable' }),
    manager: object({ string: 'sleep threshold', integer: 'files' }),
  },
)

const rateCondition = object(
  { boolean: 'default' },
  { jwt: object({ string: 'claim match' }), variables: list({ string: 'match name' }) },
)
const securityLog = object({ string: 'apLogBundle apLogConf logDest', boolean: 'enable' })

const policy = object(
  { string: 'ingressClassName' },
  {
    accessControl: object({ strings: 'allow deny' }),
    apiKey: object({ string: 'clientSecret' }, { suppliedIn: object({ strings: 'header query' }) }),
    basicAuth: object({ string: 'realm secret' }),
    cache,
    cors: object({
      strings: 'allowHeaders allowMethods allowOrigin exposeHeaders',
      integer: 'maxAge',
      boolean: 'allowCredentials',
    }),
    egressMTLS: object({
      string: 'ciphers protocols sslName tlsSecret trustedCertSecret',
      integer: 'verifyDepth',
      boolean: 'serverName sessionReuse verifyServer',
    }),
    externalAuth: object(
      {
        string:
          'authServiceName authSigninRedirectBasePath authSigninURI authSnippets authURI sniName trustedCertSecret',
        integer: 'sslVerifyDepth',
        boolean: 'sslEnabled sslVerify',
      },
      { authServicePorts: z.array(z.int()) },
    ),
    ingressMTLS: object({ string: 'clientCertSecret crlFileName verifyClient', integer: 'verifyDepth' }),
    jwt: object({
      string: 'jwksURI keyCache realm secret sniName token trustedCertSecret',
      integer: 'sslVerifyDepth',
      boolean: 'sniEnabled sslVerify',
    }),
    oidc: object({
      string: `authEndpoint clientID clientSecret endSessionEndpoint jwksURI postLogoutRedirectURI redirectURI scope
        tokenEndpoint trustedCertSecret`,
      strings: 'authExtraArgs',
      integer: 'sslVerifyDepth zoneSyncLeeway',
      boolean: 'accessTokenEnable pkceEnable sslVerify',
    }),
    rateLimit: object(
      { string: 'key logLevel rate zoneSize', integer: 'burst delay rejectCode', boolean: 'dryRun noDelay scale' },
      { condition: rateCondition },
    ),
    waf: object(
      { string: 'apBundle apPolicy', boolean: 'enable' },
      { securityLog, securityLogs: z.array(securityLog) },
    ),
  },
)

const STATE = 'message reason state'
const externalEndpoints = list({ string: 'hostname ip ports' })

export const UNTYPED = { spec: object({}), status: object({}) }

/** By kind. App Protect's kinds are not among them. */
export const IMAGE_SCHEMAS: Record<string, typeof UNTYPED> = {
  VirtualServer: { spec: virtualServer, status: object({ string: STATE }, { externalEndpoints }) },
  VirtualServerRoute: {
    spec: object({ string: 'host ingressClassName' }, { subroutes: routes, upstreams }),
    status: object({ string: `${STATE} referencedBy` }, { externalEndpoints }),
  },
  TransportServer: { spec: transportServer, status: object({ string: STATE }) },
  Policy: { spec: policy, status: object({ string: STATE }) },
  GlobalConfiguration: {
    ...UNTYPED,
    spec: object({}, { listeners: list({ string: 'ipv4 ipv6 name protocol', port: 'port', boolean: 'ssl' }) }),
  },
}
