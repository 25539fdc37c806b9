import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { COMMANDS, QUERIES } from '../../lib/http/admin/endpoints.ts'
import { LEASE } from '../../lib/kube/kinds.ts'
import { connect } from '../../lib/state/connect.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { ingress, rule } from '../support/manifests.js'
import { CLUSTER } from '../support/world.js'

export const site = (name, ...rest) => ingress(name, [rule(`${name}.example.com`, ...rest)])

export const numbered = (count, make) => Array.from({ length: count }, (_, i) => make(`n${i}`))

export const lines = ({ items }) => items.map(({ action, type, name }) => `${action} ${type} ${name}`)

/** Calls the admin API. A refusal rejects with its status, and every answer must be exactly what its schema says. */
export function adminOf(world) {
  async function call(method, name, input) {
    const query = method === 'GET' ? `?${new URLSearchParams(input)}` : ''
    const reply = await world.admin(method, `/admin/api/${name}${query}`, method === 'POST' ? input : undefined)
    const answer = reply.json()
    if (reply.statusCode >= 300) throw Object.assign(new Error(answer.error), { status: reply.statusCode })
    assert.deepEqual((method === 'GET' ? QUERIES : COMMANDS)[name].output.parse(answer), answer)
    return answer
  }
  const get = (name, input = {}) => call('GET', name, input)
  const post = (name, input = {}) => call('POST', name, input)
  return {
    get,
    post,
    status: async () => (await get('status', { cluster: CLUSTER })).clusters[0],
    /** Looks at the plan, and agrees to it. */
    async agree(name, more = {}) {
      const input = { cluster: CLUSTER, ...more }
      return post(name, { ...input, hash: (await get(name, input)).hash })
    },
  }
}

/** Runs `action`, and returns every write that it made: to the table, the queue, the cluster or a cloud. */
export async function writesOf(world, action) {
  // An audit event that is still on its way would be noted in the table.
  await world.cluster.flush()
  world.calls = []
  await action()
  return world.calls.filter(({ write }) => write)
}

/** The address of a cluster that no longer exists: whoever connects is cut off. */
export async function deadServer(t) {
  const server = createServer((socket) => socket.destroy())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close())
  return `https://127.0.0.1:${server.address().port}`
}

/** The old Cloudflare controller holds its leader Lease, for so many seconds from now. */
export async function startLegacyController(t, world, leaseDurationSeconds = 3600) {
  const name = 'cloudflare-tunnel-ingress-controller.strrl.dev'
  const renewTime = new Date(world.clock.now()).toISOString().replace('Z', '000Z')
  const spec = { holderIdentity: 'old-pod', renewTime, leaseDurationSeconds }
  await world.kubectl.apply({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name }, spec })
  t.teardown(() => world.kubectl.delete(LEASE, name))
}

export async function loseTable(world) {
  world.client.destroy()
  await world.store.close()
  world.store = await emptyStore()
  world.client = connect(world.store.location)
  world.queued = []
  await world.reconfigure()
}
