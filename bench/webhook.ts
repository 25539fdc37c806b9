import { build } from 'esbuild'
import { execFile, fork, type ChildProcess } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { writeFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { request } from 'undici'
import { bake } from '../infra/aws/bake.ts'
import { bundle, BUNDLING } from '../infra/aws/bundle.ts'
import { node24 } from '../infra/sandbox/lambda/instance.ts'
import { BAKED_FILE } from '../lib/app/lambda/baked.ts'
import { loadConfig } from '../lib/config/load.ts'
import { compiled, median, WEBHOOK_TOKEN } from './rig.ts'
import type { Row } from './row.ts'

const [WARM_UP, REQUESTS, COLD_STARTS] = [300, 500, 21]

/** An event at the Metadata level, with the fields that an API server sends. One in twenty is about an Ingress. */
function auditEvent(i: number): object {
  const [apiGroup, resource] = i % 20 === 0 ? ['networking.k8s.io', 'ingresses'] : ['coordination.k8s.io', 'leases']
  const [namespace, name, time] = [`team-${i % 7}`, `object-${i}`, new Date().toISOString()]
  return {
    ...{ level: 'Metadata', auditID: randomUUID(), stage: 'ResponseComplete', verb: 'update' },
    requestURI: `/apis/${apiGroup}/v1/namespaces/${namespace}/${resource}/${name}?timeout=10s`,
    user: {
      username: `system:serviceaccount:${namespace}:deployer`,
      uid: randomUUID(),
      groups: ['system:serviceaccounts', 'system:authenticated'],
    },
    sourceIPs: ['192.0.2.1'],
    userAgent: 'kubectl/v1.34.0 (linux/amd64) kubernetes/0000000',
    objectRef: { resource, namespace, name, uid: randomUUID(), apiGroup, apiVersion: 'v1', resourceVersion: '123456' },
    responseStatus: { metadata: {}, code: 200 },
    ...{ requestReceivedTimestamp: time, stageTimestamp: time },
    annotations: {
      'authorization.k8s.io/decision': 'allow',
      'authorization.k8s.io/reason': 'RBAC: allowed by RoleBinding "deployer"',
    },
  }
}

async function timed(origin: string, body: string): Promise<number> {
  const headers = { authorization: `Bearer ${WEBHOOK_TOKEN}`, 'content-type': 'application/json' }
  const startedAt = performance.now()
  const reply = await request(`${origin}/hooks/bench/audit`, { method: 'POST', headers, body })
  const text = await reply.body.text()
  if (reply.statusCode !== 200) throw new Error(text)
  return performance.now() - startedAt
}

export async function auditBatch(): Promise<Row[]> {
  const script = await compiled('hook-server')
  const children: ChildProcess[] = []
  const start = async (...args: string[]) => {
    const child = fork(script, args, { execArgv: [] })
    children.push(child)
    return ((await once(child, 'message')) as [string])[0]
  }
  const cloudflare = { accountId: 'a', tunnelName: 't', apiToken: 'unused' }
  const config = JSON.stringify({
    clusters: { bench: { kubeconfig: 'unused', webhookToken: WEBHOOK_TOKEN, cloudflare } },
  })
  const body = JSON.stringify({ kind: 'EventList', items: Array.from({ length: 400 }, (_, i) => auditEvent(i)) })
  try {
    const [gatehouse, bare] = [await start('gatehouse', config, await start('table')), await start('bare')]
    const [ours, baseline]: [number[], number[]] = [[], []]
    for (let i = 0; i < WARM_UP + REQUESTS; i++) {
      ours.push(await timed(gatehouse, body))
      baseline.push(await timed(bare, body))
    }
    const p50 = (samples: number[]) => median(samples.slice(WARM_UP))
    return [
      {
        work: 'A 400-event audit batch, 5% relevant, p50',
        unit: 'ms',
        ours: p50(ours),
        baseline: p50(baseline),
        target: 3,
      },
    ]
  } finally {
    for (const child of children) child.disconnect()
  }
}

const BARE_FUNCTION = `
  import awsLambdaFastify from '@fastify/aws-lambda'
  import { DynamoDBClient, UpdateItemCommand } from '@aws-sdk/client-dynamodb'
  import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs'
  import Fastify from 'fastify'
  export const clients = [new DynamoDBClient(), new SQSClient(), UpdateItemCommand, SendMessageBatchCommand]
  const app = Fastify().get('/healthz', () => ({ status: 'ok' }))
  export const handler = awsLambdaFastify(app)
  await app.ready()`

const FIRST_ANSWER = `
  const startedAt = performance.now()
  const { handler } = await import(process.argv[1])
  const reply = await handler({ version: '2.0', rawPath: '/healthz', headers: {}, requestContext: { http: { method: 'GET' } } }, {})
  if (reply.statusCode !== 200) throw new Error(reply.body)
  console.log(performance.now() - startedAt)`

export async function coldStart(): Promise<Row[]> {
  const [ourBundle, bareBundle] = [resolve('.cache/bench/webhook/index.mjs'), resolve('.cache/bench/bare.mjs')]
  await bundle('functions/webhook.ts', ourBundle)
  const { functions } = await bake(await loadConfig('examples/gatehouse.yaml'))
  await writeFile(join(ourBundle, '..', BAKED_FILE), JSON.stringify(functions.webhook.config))
  await build({ ...BUNDLING, stdin: { contents: BARE_FUNCTION, resolveDir: '.' }, outfile: bareBundle })

  const node = await node24()
  const load = async (file: string) =>
    Number((await promisify(execFile)(node, ['--input-type=module', '-e', FIRST_ANSWER, file])).stdout)
  const [ours, baseline]: [number[], number[]] = [[], []]
  for (let i = 0; i < COLD_STARTS; i++) {
    ours.push(await load(ourBundle))
    baseline.push(await load(bareBundle))
  }
  return [
    {
      work: 'Webhook bundle, load to first answer, p50',
      unit: 'ms',
      ours: median(ours),
      baseline: median(baseline),
      target: 1.3,
    },
  ]
}
