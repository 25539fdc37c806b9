import { ScanCommand } from '@aws-sdk/client-dynamodb'
import { readFileSync } from 'node:fs'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { ComputeSimulator } from '../../infra/sandbox/simulators/compute/index.ts'
import { AgentRunner } from '../../infra/sandbox/simulators/ngrok/agent.ts'
import { NgrokSimulator } from '../../infra/sandbox/simulators/ngrok/index.ts'
import { sharedCluster } from '../support/cluster.js'
import { startWorld, TestClock } from '../support/world.js'

export const EXAMPLES = ['cloudflare', 'certificates', 'ngrok', 'gateway', 'nginx-ingress'].map((name) =>
  readFileSync(`examples/${name}.yaml`, 'utf8'),
)

/** All five controllers in one cluster, each with its simulated cloud. */
export async function fleetWorld(t) {
  const clock = new TestClock()
  const clouds = await Promise.all(
    [CloudflareSimulator, ComputeSimulator, NgrokSimulator].map((Cloud) => new Cloud(clock).start()),
  )
  for (const cloud of clouds) t.teardown(() => cloud.close())
  const [cloudflare, compute, ngrok] = clouds
  cloudflare.addZone('example.com')
  const sections = {
    cloudflare: cloudflare.settings('prod'),
    certificates: { gcp: compute.settings() },
    ngrok: ngrok.settings(),
    nginxGateway: {},
    nginxIngress: { namespaces: ['edge'] },
  }
  const runners = [new AgentRunner(ngrok, (await sharedCluster()).kubectl)]
  return { world: await startWorld(t, { clock, sections, runners }), clouds, cloudflare, compute, ngrok }
}

/** Every item of a table, as DynamoDB has it. */
export async function itemsIn(client, TableName = 'gatehouse') {
  const items = []
  let ExclusiveStartKey
  do {
    const page = await client.send(new ScanCommand({ TableName, ExclusiveStartKey }))
    items.push(...page.Items)
    ExclusiveStartKey = page.LastEvaluatedKey
  } while (ExclusiveStartKey)
  return items
}
