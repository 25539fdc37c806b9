import { settingsSchema } from '../../lib/controllers/nginx-ingress/settings.ts'
import { admit } from '../../lib/controllers/nginx-ingress/admit.ts'
import { argumentsFor, ignoredFields } from '../../lib/controllers/nginx-ingress/flags.ts'
import { workloadSpec } from '../../lib/controllers/nginx-ingress/workload.ts'
import { controller, image, MAIN } from './setup.js'
import t from '../support/tap.js'

const MGMT = { annotations: { 'gatehouse.dev/mgmt-configmap': 'edge/mgmt' } }
const ALWAYS = [
  '-nginx-configmaps=edge/main',
  '-default-server-tls-secret=edge/main',
  '-leader-election-lock-name=main-lock',
]

function instance(spec, more) {
  const object = controller(MAIN, spec, more)
  return { object, spec: object.spec }
}
const extra = (spec, more) => argumentsFor(instance(spec, more)).filter((flag) => !ALWAYS.includes(flag))

t.test('every field, in order', async (t) => {
  const everything = {
    image: image('1.12.0'),
    defaultSecret: 'tls/default',
    nginxPlus: true,
    appProtect: { enable: true },
    appProtectDos: { enable: true, debug: true, maxDaemons: 2, maxWorkers: 3, memory: 512 },
    ingressClass: 'public',
    useIngressClassOnly: true,
    watchNamespace: 'shop',
    healthStatus: { enable: true, uri: '/healthz' },
    nginxDebug: true,
    logLevel: 3,
    nginxStatus: { enable: true, port: 9090, allowCidrs: '10.0.0.0/8' },
    reportIngressStatus: { enable: true, externalService: 'front' },
    wildcardTLS: 'tls/wildcard',
    prometheus: { enable: true, port: 9114, secret: 'tls/metrics' },
    enableLatencyMetrics: true,
    enableTLSPassthrough: true,
    globalConfiguration: 'edge/global',
    enableSnippets: true,
    enablePreviewPolicies: true,
    nginxReloadTimeout: 5000,
  }
  t.strictSame(argumentsFor(instance(everything)), [
    '-nginx-configmaps=edge/main',
    '-default-server-tls-secret=tls/default',
    '-nginx-plus',
    '-enable-app-protect',
    '-enable-app-protect-dos',
    '-app-protect-dos-debug',
    '-app-protect-dos-max-daemons=2',
    '-app-protect-dos-max-workers=3',
    '-app-protect-dos-memory=512',
    '-ingress-class=public',
    '-use-ingress-class-only',
    '-watch-namespace=shop',
    '-health-status',
    '-health-status-uri=/healthz',
    '-nginx-debug',
    '-v=3',
    '-nginx-status',
    '-nginx-status-port=9090',
    '-nginx-status-allow-cidrs=10.0.0.0/8',
    '-report-ingress-status',
    '-external-service=front',
    '-leader-election-lock-name=main-lock',
    '-wildcard-tls-secret=tls/wildcard',
    '-enable-prometheus-metrics',
    '-prometheus-metrics-listen-port=9114',
    '-enable-latency-metrics',
    '-prometheus-tls-secret=tls/metrics',
    '-enable-tls-passthrough',
    '-global-configuration=edge/global',
    '-enable-snippets',
    '-enable-preview-policies',
    '-nginx-reload-timeout=5000',
  ])
  t.strictSame(ignoredFields(instance(everything).spec), [])
  t.strictSame(argumentsFor(instance({})), ALWAYS)
})

t.test('flags follow the version in the tag', async (t) => {
  const spec = { useIngressClassOnly: true, enablePreviewPolicies: true, logLevel: 2 }
  const current = ['-log-level=debug']
  for (const [tag, flags] of Object.entries({
    '1.12.4': ['-use-ingress-class-only', '-v=2', '-enable-preview-policies'],
    '2.1.1-ubi': ['-v=2', '-enable-preview-policies'],
    'v3.3.2': ['-v=2', '-enable-preview-policies'],
    '3.4.0': ['-v=2'],
    '3.10-alpine': ['-v=2'],
    '3-alpine': ['-v=2'],
    '4.0.0': current,
    '10.0.0': current,
    latest: current,
    20240101: current,
    '3fa9c1e': current,
  }))
    t.strictSame(extra({ ...spec, image: image(tag) }), flags, tag)

  t.strictSame(extra({ nginxPlus: true }, MGMT), ['-nginx-plus', '-mgmt-configmap=edge/mgmt'])
  t.strictSame(extra({ nginxPlus: true, image: image('3.7.2') }, MGMT), ['-nginx-plus'])
  t.fits(ignoredFields(instance(spec).spec), [/useIngressClassOnly.*removed in 2\.0/, /Policies.*removed in 3\.4/])
})

t.test('fields that depend on others', async (t) => {
  const report = { enable: true, ingressLink: 'link' }
  for (const [spec, flags, ignored = 0] of [
    [{ reportIngressStatus: report }, ['-report-ingress-status', '-ingresslink=link']],
    [
      { reportIngressStatus: report, serviceType: 'LoadBalancer' },
      ['-report-ingress-status', '-external-service=main'],
    ],
    [{ enableLeaderElection: false }, ['-enable-leader-election=false']],
    [{ nginxStatus: { enable: false, port: 9000 } }, ['-nginx-status=false']],
    [{ healthStatus: { enable: false, uri: '/x' }, prometheus: null, logLevel: 0, watchNamespace: '' }, []],
    [{ appProtect: { enable: true }, enableLatencyMetrics: true }, [], 2],
    [{ enableCRDs: false, enableSnippets: true, globalConfiguration: 'a/b' }, ['-enable-custom-resources=false'], 2],
    [{ healthStatus: { enable: true, uri: '/$(POD_NAME)' } }, ['-health-status', '-health-status-uri=/$$(POD_NAME)']],
  ])
    t.strictSame([extra(spec), ignoredFields(instance(spec).spec).length], [flags, ignored], JSON.stringify(spec))
})

t.test('the pod follows the version too', async (t) => {
  const container = (spec) => workloadSpec(instance(spec), false).template.spec.containers[0]
  t.fits(container({}), {
    readinessProbe: { httpGet: { path: '/nginx-ready', port: 8081 } },
    securityContext: {
      allowPrivilegeEscalation: false,
      runAsNonRoot: true,
      seccompProfile: { type: 'RuntimeDefault' },
    },
  })
  t.equal(container({ image: image('3.0.2') }).securityContext.allowPrivilegeEscalation, true)
  t.equal(container({ image: image('1.7.2') }).readinessProbe, undefined)
  const moved = container({ nginxStatus: { enable: true, port: 8081 } })
  t.strictSame([moved.readinessProbe.httpGet.port, moved.args.at(-1)], [8082, '-ready-status-port=8082'])
})

t.test('image repositories', async (t) => {
  const passes = (repository, imageRepositories, tag = '5.5.4') =>
    !Array.isArray(
      admit(controller(MAIN, { image: image(tag, repository) }), settingsSchema.parse({ imageRepositories })),
    )
  for (const repository of ['docker.io/nginx/nginx-ingress', 'private-registry.nginx.com/nginx-ic/nginx-plus-ingress'])
    t.ok(passes(repository), repository)
  for (const repository of [
    'nginx/nginx-ingress-x',
    'nginx/nginx-ingress/x',
    'example.com/nginx/nginx-ingress',
    'private-registry.nginx.com.example.com/x',
    'private-registry.nginx.com/../x',
    'docker.io/quay.io/nginx/nginx-ingress',
  ])
    t.notOk(passes(repository), repository)
  t.ok(passes('registry.example.com:5000/edge/nic', ['registry.example.com:5000/edge/*']))
  t.ok(passes('nginx/nginx-ingress', undefined, `5.5.4@sha256:${'a'.repeat(64)}`), 'a digest')
  t.notOk(passes('nginx/nginx-ingress', ['registry.example.com/*']), 'the setting replaces the default')
  t.notOk(passes('mirror', ['mirror'], '5000/other:1'), 'a tag cannot turn the repository into a registry')
  t.match(settingsSchema.safeParse({ imageRepositories: ['nginx/nginx-ingress:5'] }).error.message, /without a tag/)
})

t.test('what could never start is refused by name', async (t) => {
  for (const [object, message] of [
    [{ ...controller(), spec: undefined }, /^spec: /],
    [controller('edge/1st'), /must start with a letter/],
    [controller(`edge/${'a'.repeat(64)}`), /at most 63/],
    [controller(MAIN, { defaultSecret: 'tls' }), /spec\.defaultSecret must be namespace\/name/],
    [controller(MAIN, { globalConfiguration: 'a/b/c' }), /spec\.globalConfiguration must be/],
    [controller(MAIN, { ingressClass: 'A/B' }), /spec\.ingressClass/],
    [controller(MAIN, { replicas: -1 }), /spec\.replicas/],
    [controller(MAIN, { prometheus: { enable: true, port: 8080 } }), /both use the port 8080/],
    [controller(MAIN, { nginxPlus: true }), /gatehouse\.dev\/mgmt-configmap/],
  ])
    t.fits(admit(object, settingsSchema.parse({})), [{ reason: 'InvalidSpec', message }])
})
