// The built program, from a configuration file, with nothing else running.
import { writeFile } from 'node:fs/promises'
import { stringify } from 'yaml'
import { gatehouse } from '../operations/program.js'
import t from '../support/tap.js'
import { SHOP, shop, tunnelFleet } from './setup.js'

t.test('a host arrives from a load balancer, changes clusters, and goes back to it', async (t) => {
  const { world, blue, green, zone, leadsTo } = await tunnelFleet(t)
  // The world only supplies the clusters and the cloud. The program has a state directory of its own.
  world.dropEvents = true
  const env = { GATEHOUSE_CONFIG: `${t.testdir()}/gatehouse.yaml` }
  await writeFile(env.GATEHOUSE_CONFIG, stringify(world.source))
  const run = (line) => gatehouse(line, env)
  zone.change({ posts: [{ type: 'A', name: SHOP, content: '203.0.113.1' }] })
  for (const { kubectl } of [blue, green]) await kubectl.apply(shop())
  await run('resync --wait')

  t.fits(await run(`move ${SHOP} --to blue --yes`), { code: 1, stdout: /A 203.0.113.1.*add --replace-record/ })
  t.fits(await run(`move ${SHOP} --to blue --replace-record --dry-run`), { code: 2, stdout: /Plan: 1 to move/ })
  t.equal(leadsTo(), '203.0.113.1')
  t.fits(await run(`move ${SHOP} --to blue --replace-record --yes`), { code: 0, stdout: /Done: 1 step/ })
  t.equal(leadsTo(), 'blue')

  const { code, stdout } = await run('move --all --from blue --yes --json')
  t.fits([code, JSON.parse(stdout).result, leadsTo()], [0, { finished: true, done: 1 }, 'green'])
  t.fits(await run('move --all --from blue --yes'), { code: 0, stdout: /No changes/ })

  t.fits(await run(`move ${SHOP} --restore-record --yes`), { code: 0, stdout: /back to A 203.0.113.1/ })
  t.equal(leadsTo(), '203.0.113.1')
})
