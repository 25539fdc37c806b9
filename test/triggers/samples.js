// Deliveries as each sender makes them, all about the Ingress shop/web.
import { gzipSync } from 'node:zlib'

export const WEB = {
  cluster: 'prod',
  group: 'networking.k8s.io',
  resource: 'ingresses',
  namespace: 'shop',
  name: 'web',
}

const reference = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', namespace: 'shop', name: 'web' }

export const auditEvent = (more) => ({
  level: 'Metadata',
  auditID: 'id',
  stage: 'ResponseComplete',
  verb: 'patch',
  requestURI: '/apis/networking.k8s.io/v1/namespaces/shop/ingresses/web',
  userAgent: 'kubectl/v1.34.0',
  objectRef: { apiGroup: 'networking.k8s.io', apiVersion: 'v1', resource: 'ingresses', namespace: 'shop', name: 'web' },
  responseStatus: { code: 200 },
  ...more,
})

export const logData = (messages, more) => ({
  messageType: 'DATA_MESSAGE',
  owner: '123456789012',
  logGroup: '/aws/eks/prod/cluster',
  logStream: 'kube-apiserver-audit-0123',
  subscriptionFilters: ['gatehouse'],
  logEvents: messages.map((message, id) => ({ id: String(id), timestamp: 0, message })),
  ...more,
})

export const compressed = (text) => ({ awslogs: { data: gzipSync(text).toString('base64') } })

export const logsEvent = (messages, more) => compressed(JSON.stringify(logData(messages, more)))

export const logEntry = (more) => ({
  insertId: 'id',
  resource: { type: 'k8s_cluster', labels: { project_id: 'p', location: 'europe-west1', cluster_name: 'prod' } },
  protoPayload: {
    serviceName: 'k8s.io',
    methodName: 'io.k8s.networking.v1.ingresses.patch',
    resourceName: 'networking.k8s.io/v1/namespaces/shop/ingresses/web',
    status: {},
    ...more,
  },
})

export const push = (entry) => ({
  message: { data: Buffer.from(JSON.stringify(entry) ?? '').toString('base64'), messageId: '1' },
  subscription: 'projects/p/subscriptions/gatehouse',
})

export const review = (more) => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'id',
    operation: 'UPDATE',
    resource: { group: 'networking.k8s.io', version: 'v1', resource: 'ingresses' },
    namespace: 'shop',
    name: 'web',
    options: { fieldManager: 'kubectl' },
    dryRun: false,
    ...more,
  },
})

export const kubeEvent = (more) => ({
  metadata: { name: 'web.1', namespace: 'shop', uid: 'id' },
  reason: 'Sync',
  source: { component: 'loadbalancer-controller' },
  involvedObject: reference,
  clusterName: 'prod',
  ...more,
})

export const cloudEvent = (more) => ({
  specversion: '1.0',
  id: 'id',
  source: 'https://10.96.0.1',
  type: 'dev.knative.apiserver.ref.update',
  data: reference,
  ...more,
})

export const watchEvent = (type = 'MODIFIED') => ({
  type,
  object: { kind: 'PartialObjectMetadata', metadata: { namespace: 'shop', name: 'web', resourceVersion: '7' } },
})
