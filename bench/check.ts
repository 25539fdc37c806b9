// The built `check`, over manifests of three controllers.
import { execFile } from 'node:child_process'
import { mkdir, writeFile } from 'node:fs/promises'
import { promisify } from 'node:util'
import { median } from './rig.ts'
import type { Row } from './row.ts'

const DIRECTORY = '.cache/bench/check'
const RUNS = 3
const CONFIG = `clusters:
  prod:
    inCluster: true
    cloudflare: { accountId: account, tunnelName: prod, apiToken: unused }
    ngrok: { apiKey: unused, authtoken: unused }
    nginxGateway: {}`

const document = (apiVersion: string, kind: string, name: string, spec: string): string =>
  `---\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}\nspec: ${spec}\n`

const GATEWAY_API = 'gateway.networking.k8s.io/v1'
const GATEWAY = document(
  GATEWAY_API,
  'Gateway',
  'edge',
  '{ gatewayClassName: nginx, listeners: [{ name: http, port: 80, protocol: HTTP }] }',
)

function fourObjects(name: string): string {
  const path = `{ path: /, pathType: Prefix, backend: { service: { name: ${name}, port: { number: 80 } } } }`
  const ingress = `{ ingressClassName: cloudflare-tunnel, rules: [{ host: ${name}.example.com, http: { paths: [${path}] } }] }`
  const route = `{ parentRefs: [{ name: edge }], hostnames: [${name}.example.org], rules: [{ backendRefs: [{ name: ${name}, port: 80 }] }] }`
  return [
    document('v1', 'Service', name, '{ ports: [{ port: 80 }] }'),
    document('networking.k8s.io/v1', 'Ingress', name, ingress),
    document(GATEWAY_API, 'HTTPRoute', name, route),
    document(
      'ngrok.k8s.ngrok.com/v1alpha1',
      'AgentEndpoint',
      name,
      `{ url: "https://${name}.ngrok.app", upstream: { url: "http://${name}.default:80" } }`,
    ),
  ].join('')
}

async function timeFor(objects: number): Promise<number> {
  const file = `${DIRECTORY}/${objects}.yaml`
  await writeFile(file, GATEWAY + Array.from({ length: objects / 4 }, (_, i) => fourObjects(`app-${i}`)).join(''))
  const args = ['dist/gatehouse.js', 'check', file, '--complete', '--config', `${DIRECTORY}/gatehouse.yaml`]
  const times: number[] = []
  for (let i = 0; i < RUNS; i++) {
    const startedAt = performance.now()
    await promisify(execFile)(process.execPath, args, { maxBuffer: 2 ** 28 })
    times.push(performance.now() - startedAt)
  }
  return median(times)
}

export async function check(): Promise<Row[]> {
  await mkdir(DIRECTORY, { recursive: true })
  await writeFile(`${DIRECTORY}/gatehouse.yaml`, CONFIG)
  const [baseline, ours] = [await timeFor(1000), await timeFor(10_000)]
  return [{ work: '`check`, 10,000 objects against 1,000', unit: 'ms', ours, baseline, target: 12 }]
}
