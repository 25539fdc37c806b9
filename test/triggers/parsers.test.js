import { INGRESS, INGRESS_CLASS, SERVICE } from '../../lib/kube/kinds.ts'
import { readAdmissionReview } from '../../lib/triggers/admission.ts'
import { readAuditBatch } from '../../lib/triggers/audit.ts'
import { openLogDelivery } from '../../lib/triggers/cloudwatch.ts'
import { readEvents } from '../../lib/triggers/events.ts'
import { readPush } from '../../lib/triggers/pubsub.ts'
import { readWatchEvent } from '../../lib/triggers/watch.ts'
import { auditEvent, cloudEvent, kubeEvent, logEntry, logsEvent, push, review, watchEvent, WEB } from './samples.js'
import t from '../support/tap.js'

const web = { ...WEB, cause: 'id' }
const NOTHING = { changes: [], skipped: 0 }
const SKIPPED = { changes: [], skipped: 1 }

t.test('a change names its user, unless it only reports a status', async (t) => {
  const userIn = ({ changes: [{ user }] }) => user
  const audited = (more) =>
    userIn(readAuditBatch('prod', { items: [auditEvent({ user: { username: 'developer' }, ...more })] }))
  const authenticationInfo = { principalEmail: 'developer' }
  t.equal(audited(), 'developer')
  t.equal(audited({ impersonatedUser: { username: 'operator' } }), 'developer as operator')
  t.equal(audited({ user: { username: 'a'.repeat(5000) } }).length, 200)
  t.equal(audited({ user: { username: { a: 1 } } }), undefined)
  t.equal(audited({ objectRef: { ...auditEvent().objectRef, subresource: 'status' } }), undefined)
  t.equal(userIn(readAdmissionReview('prod', review({ userInfo: { username: 'developer' } }))), 'developer')
  t.equal(userIn(readPush('prod', push(logEntry({ authenticationInfo })))), 'developer')
})

t.test("a request for a ServiceAccount's token changes nothing", async (t) => {
  const objectRef = { resource: 'serviceaccounts', namespace: 'shop', name: 'edge-nginx', subresource: 'token' }
  t.strictSame(readAuditBatch('prod', { items: [auditEvent({ verb: 'create', objectRef })] }), NOTHING)
})

t.test('CloudWatch Logs', async (t) => {
  const whole = JSON.stringify(auditEvent())
  const entries = [
    whole.slice(0, 90),
    whole,
    'I0101 not an audit event',
    '{"kind":"Other"}',
    JSON.stringify(auditEvent({ verb: 'get' })),
  ]
  const delivery = openLogDelivery(logsEvent(entries))
  t.equal(delivery.logGroup, '/aws/eks/prod/cluster')
  t.strictSame(delivery.read('prod'), { changes: [web], skipped: 3 }, 'cut-off and unknown entries are counted')
  t.equal(openLogDelivery(logsEvent([whole], { logStream: 'authenticator-1' })), undefined)
  t.equal(openLogDelivery(logsEvent(['probe'], { messageType: 'CONTROL_MESSAGE', logGroup: '' })), undefined)
  t.throws(() => openLogDelivery({ awslogs: { data: 'bm90IGd6aXA=' } }), /not gzip/)
  t.throws(() => openLogDelivery({}), /awslogs\.data/)
})

t.test('Pub/Sub', async (t) => {
  const read = (payload) => readPush('prod', push(logEntry(payload)))
  const named = (resourceName) => {
    const [{ group, resource, namespace, name }] = read({ resourceName }).changes
    return [group, resource, namespace, name]
  }
  t.strictSame(read().changes, [web])
  t.strictSame(named('apps/v1/namespaces/shop/deployments/api/scale'), ['apps', 'deployments', 'shop', 'api'])
  t.strictSame(named('core/v1/namespaces/shop/services'), ['', 'services', 'shop', undefined])
  t.strictSame(named('networking.k8s.io/v1/ingressclasses/edge'), [
    'networking.k8s.io',
    'ingressclasses',
    undefined,
    'edge',
  ])
  for (const tail of ['', '/finalize', '/namespaces/shop'])
    t.strictSame(named(`core/v1/namespaces/shop${tail}`), ['', 'namespaces', undefined, 'shop'])

  const generated = {
    methodName: 'io.k8s.networking.v1.ingresses.create',
    resourceName: 'networking.k8s.io/v1/namespaces/shop/ingresses',
    response: { metadata: { name: 'web' } },
  }
  t.strictSame(read(generated).changes, [web])
  t.strictSame(read({ methodName: 'io.k8s.networking.v1.ingresses.delete' }).changes, [{ ...web, deleted: true }])
  t.strictSame(read({ methodName: 'io.k8s.networking.v1.ingresses.get' }), NOTHING)
  t.strictSame(read({ status: { code: 7 } }), NOTHING, 'a refused write')
  t.strictSame(read({ status: { code: 4 } }).changes, [web], 'a write that timed out may have been committed')
  t.strictSame(read({ requestMetadata: { callerSuppliedUserAgent: 'gatehouse/1' } }), NOTHING)
  t.strictSame(readPush('prod', { message: { data: 'eyJjdXQ' } }), SKIPPED)
  t.throws(() => readPush('prod', {}), /Pub\/Sub push/)
})

t.test('admission', async (t) => {
  const changes = (request) => readAdmissionReview('prod', review(request)).changes
  const early = { ...web, early: true }
  t.strictSame(changes(), [early])
  t.strictSame(changes({ operation: 'CREATE', name: undefined, object: { metadata: { name: 'web' } } }), [early])
  t.strictSame(changes({ operation: 'DELETE', name: '', object: null, oldObject: { metadata: { name: 'web' } } }), [
    { ...early, deleted: true },
  ])
  t.strictSame(changes({ dryRun: true }), [])
  t.strictSame(changes({ options: { fieldManager: 'gatehouse' } }), [])
  t.fits(readAdmissionReview('prod', review({ resource: 7 })), {
    skipped: 1,
    uid: 'id',
  })
})

t.test('Events and CloudEvents', async (t) => {
  const read = (body, headers) =>
    readEvents({ cluster: 'prod', watched: [INGRESS, INGRESS_CLASS, SERVICE] }, body, headers)
  const { data: reference } = cloudEvent()
  const object = { apiVersion: reference.apiVersion, kind: 'Ingress', metadata: { namespace: 'shop', name: 'web' } }
  const binary = { 'ce-specversion': '1.0', 'ce-id': 'id', 'ce-type': 'dev.knative.apiserver.ref.update' }
  const extensions = {
    'ce-kind': 'Ingress',
    'ce-apiversion': reference.apiVersion,
    'ce-namespace': 'shop',
    'ce-name': 'web',
  }
  const forms = {
    'a core Event': [kubeEvent()],
    'an events.k8s.io Event': [kubeEvent({ involvedObject: undefined, regarding: reference })],
    'an Event with no version': [kubeEvent({ involvedObject: { ...reference, apiVersion: undefined } })],
    'a structured reference': [cloudEvent()],
    'a structured object': [cloudEvent({ data: object })],
    'base64 data': [cloudEvent({ data: undefined, data_base64: btoa(JSON.stringify(object)) })],
    'an Event inside a CloudEvent': [cloudEvent({ data: { kind: 'Event', ...kubeEvent() } })],
    'binary mode': [reference, binary],
    'binary mode with no body': [undefined, { ...binary, ...extensions }],
  }
  for (const [form, sent] of Object.entries(forms)) t.strictSame(read(...sent), { changes: [web], skipped: 0 }, form)

  t.strictSame(read([cloudEvent({ type: 'dev.knative.apiserver.ref.delete' }), 7, kubeEvent()]), {
    changes: [{ ...web, deleted: true }, web],
    skipped: 1,
  })
  t.strictSame(read(kubeEvent({ source: { component: 'gatehouse' } })), NOTHING, 'our own Event wakes nothing')
  t.strictSame(
    read(cloudEvent({ data: { ...reference, kind: 'Service', apiVersion: 'serving.knative.dev/v1' } })),
    NOTHING,
  )
  t.notOk(read(cloudEvent({ data: { ...reference, kind: 'IngressClass' } })).changes[0].namespace)
  t.throws(() => read('text'), /Expected a Kubernetes Event or a CloudEvent/)
})

t.test('watch', async (t) => {
  const read = (event) => readWatchEvent({ cluster: 'prod', kind: INGRESS }, event)
  t.strictSame(read(watchEvent()), [{ ...WEB, cause: 'a watch' }])
  t.fits(read(watchEvent('DELETED')), [{ deleted: true }])
  t.strictSame(read(watchEvent('BOOKMARK')), [])
  t.equal(read({ type: 'ADDED' }), undefined)
})
