// `backup` and `restore`, by the built program. A world's table stands for DynamoDB.
import { DeleteTableCommand } from '@aws-sdk/client-dynamodb'
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdtemp, readFile, stat, writeFile } from 'node:fs/promises'
import { until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { loadBackup } from '../../lib/app/backup.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { restore } from '../../lib/state/backup/restore.ts'
import { stateIn } from '../../lib/state/index.ts'
import { Table } from '../../lib/state/table.ts'
import { itemsIn } from '../fleet/setup.js'
import { SHOP, withStandby } from '../moving/setup.js'
import { sharedCluster } from '../support/cluster.js'
import { ingress, rule, service } from '../support/manifests.js'
import { startServe } from '../support/serve.js'
import t from '../support/tap.js'
import { gatehouse, launch, PROGRAM } from './program.js'

const { plane } = await sharedCluster()

/** A directory with `embedded.yaml`, and with `table.yaml` for the world's table. */
async function workspace(world) {
  const directory = await mkdtemp(plane.path('backup-'))
  const path = (name) => `${directory}/${name}`
  await writeFile(path('embedded.yaml'), 'clusters: {}')
  const { table, region, endpoint, credentials } = world?.store.location ?? {}
  await writeFile(path('table.yaml'), JSON.stringify({ state: { table, region, endpoint }, clusters: {} }))
  const env = { AWS_ACCESS_KEY_ID: credentials?.accessKeyId, AWS_SECRET_ACCESS_KEY: 'unused' }
  const script = (text) => `cd ${directory}; gatehouse() { ${process.execPath} ${PROGRAM} "$@"; }; ${text}`
  return { path, sh: (text) => launch('/bin/sh', ['-c', script(text)], env).ended }
}

const lasting = (items) =>
  items
    .filter(({ pk, sk }) => !/^(work#|job#|clusters|histor)/.test(pk.S) && sk.S !== 'revisions')
    .sort((a, b) => `${a.pk.S} ${a.sk.S}`.localeCompare(`${b.pk.S} ${b.sk.S}`))

async function resumeAll(world) {
  for (const cluster of ['blue', 'green']) await world.admin('POST', '/admin/api/resume', { cluster })
  await world.settle()
}

t.test('a table goes from DynamoDB to the embedded store and back, and nothing is written to the cloud', async (t) => {
  const { world, cloudflare, admin, holding, isSilent } = await withStandby(t)
  const { path, sh } = await workspace(world)
  const [before, history, writes] = [await itemsIn(world.client), await admin.get('history'), cloudflare.writes.length]
  t.fits(await sh('gatehouse backup first -c table.yaml'), {
    code: 0,
    stderr: RegExp(`Backed up ${before.length} items`),
  })
  t.equal((await stat(path('first'))).mode & 0o777, 0o600)
  t.fits(await sh('gatehouse restore first -c embedded.yaml --yes'), {
    code: 0,
    stdout: /blue is paused.*\n.*green is paused/,
  })

  await world.client.send(new DeleteTableCommand({ TableName: 'gatehouse' }))
  await until('the table to go', () =>
    itemsIn(world.client).then(
      () => false,
      () => true,
    ),
  )
  t.fits(await sh('gatehouse backup - -c embedded.yaml | gatehouse restore - -c table.yaml --yes'), { code: 0 })
  t.strictSame(lasting(await itemsIn(world.client)), lasting(before))
  const { items } = await admin.get('history')
  t.strictSame(
    items.filter(({ kind }) => kind !== 'restore'),
    history.items,
  )
  t.equal(items.filter(({ kind }) => kind === 'restore').length, 4)

  await resumeAll(world)
  t.equal(cloudflare.writes.length, writes)
  t.fits(await holding(), { holder: 'blue' })
  await isSilent(t)
})

t.test('a backup that is behind takes no host down, and what happened since is found', async (t) => {
  const { world, blue, order, leadsTo, shown, gaps } = await withStandby(t)
  const { sh } = await workspace(world)
  await blue.apply(ingress('old', [rule('old.example.com')]))
  await sh('gatehouse backup file -c table.yaml')
  await blue.delete(INGRESS, 'old')
  await blue.apply(ingress('new', [rule('new.example.com')]))
  await order({ hosts: SHOP, to: 'green' })
  await world.settle()
  t.fits(await shown(), { green: { holder: 'green' } })

  await sh('gatehouse restore file -c table.yaml --yes')
  t.strictSame([await shown('new.example.com'), Object.keys(await shown('old.example.com'))], [{}, ['blue']])
  await resumeAll(world)
  t.strictSame([SHOP, 'old.example.com', 'new.example.com'].map(leadsTo), ['green', undefined, 'blue'])
  t.fits(
    await shown(),
    { blue: { health: 'failing' } },
    'the table has forgotten the move, and says that DNS disagrees',
  )
  await order({ hosts: SHOP, to: 'green' })
  await world.settle()
  t.fits(await shown(), { blue: { standby: true }, green: { holder: 'green', standby: false } })
  t.strictSame(gaps(), [])
  await blue.delete(INGRESS, 'new')
  t.equal(leadsTo('new.example.com'), undefined, 'a host that the backup did not know is looked after')
})

t.test(
  'a holder that a backup brings back would take its host, which the plan shows and a move prevents',
  async (t) => {
    const { world, admin, order, leadsTo, cloudflare } = await withStandby(t)
    const { sh } = await workspace(world)
    const move = (to) => order({ hosts: SHOP, to }).then(() => world.settle())
    await move('green')
    await sh('gatehouse backup file -c table.yaml')
    await move('blue')
    await sh('gatehouse restore file -c table.yaml --yes')
    t.fits((await admin.get('plan', { cluster: 'green' })).items, [{ name: SHOP, action: 'update' }])

    const writes = cloudflare.writes.length
    await world.admin('POST', '/admin/api/resume', { cluster: 'blue' })
    await world.settle()
    await move('blue')
    await resumeAll(world)
    t.strictSame([leadsTo(), cloudflare.writes.length], ['blue', writes])
  },
)

t.test('a restore that breaks off at any write is not taken for a whole table, and can be run again', async (t) => {
  const { world, blue, isSilent } = await withStandby(t)
  const { path, sh } = await workspace(world)
  await sh('gatehouse backup file -c table.yaml')
  const { items } = await loadBackup(path('file'))
  const before = lasting(await itemsIn(world.client))
  await blue.apply(ingress('new', [rule('new.example.com')]))
  function restoring(batches) {
    const breaks = ({ name }) => name.startsWith('BatchWriteItem') && batches-- <= 0
    const table = new Table(world.client, 'gatehouse', (call, send) =>
      breaks(call) ? Promise.reject(Error('gone')) : send(),
    )
    return restore({ table, state: stateIn(table) }, items, [])
  }
  let batches = 0
  while (
    await restoring(batches++).then(
      () => false,
      () => true,
    )
  )
    t.fits((await world.admin('POST', '/admin/api/resume', { cluster: 'blue' })).json(), {
      error: /restore .* not finished/,
    })
  t.ok(batches > 3)
  t.strictSame(lasting(await itemsIn(world.client)), before)

  await t.rejects(restoring(1))
  t.fits(await sh('gatehouse backup torn -c table.yaml'), { code: 1, stderr: /restore .* not finished/ })
  t.notOk(existsSync(path('torn')))
  await restoring(Infinity)
  await resumeAll(world)
  await isSilent(t)
})

t.test('a file that is not whole is refused, and nothing changes', async (t) => {
  const { world } = await withStandby(t)
  const { path, sh } = await workspace(world)
  await sh('gatehouse backup file -c table.yaml')
  const [text, before] = [await readFile(path('file'), 'utf8'), await itemsIn(world.client)]
  const lines = text.trimEnd().split('\n')
  const load = (content) => writeFile(path('other'), content).then(() => loadBackup(path('other')))
  for (let kept = 1; kept < lines.length; kept++) await t.rejects(load(lines.slice(0, kept).join('\n')), /cut off/)
  for (const [content, message] of [
    ['', /it is empty/],
    ['clusters: {}', /not a backup/],
    [text.slice(0, -3), /cut off/],
    [text.replace('blue', 'bleu'), /damaged/],
    [lines.toSpliced(3, 1).join('\n'), /damaged/],
    [text + text, /damaged/],
    [text.replace('"format":1', '"format":2'), /format 2.*upgrade it/],
  ])
    await t.rejects(load(content), message)
  t.strictSame(await load(`\ufeff${lines.join('\r\n')}\r\n\r\n`), await load(text))

  for (const [line, expected] of [
    [
      'head -c 2000 file | gatehouse restore - -c table.yaml --yes',
      { code: 1, stderr: /nothing was changed: it is cut off/ },
    ],
    ['gatehouse restore missing -c table.yaml --yes', { code: 1, stderr: /missing cannot be restored.*no such file/ }],
    ['gatehouse restore file -c table.yaml', { code: 1, stderr: /add --yes/ }],
    ['gatehouse restore file -c table.yaml --dry-run', { code: 0, stdout: /is whole/ }],
    ['gatehouse backup file -c table.yaml', { code: 1, stderr: /already exists/ }],
    ['gatehouse backup none -c embedded.yaml', { code: 1, stderr: /embedded store in .*data: it does not exist/ }],
    ['ln -s data data; gatehouse backup none -c embedded.yaml', { code: 1, stderr: /data cannot be opened/ }],
  ])
    t.fits(await sh(line), expected, line)
  t.strictSame([await itemsIn(world.client), await readFile(path('file'), 'utf8')], [before, text])
})

t.test('a released table is backed up whole', async (t) => {
  const { path, sh } = await workspace()
  execFileSync('sh', ['-c', `mkdir ${path('data')} && tar -xzf test/fixtures/format-1.tar.gz -C ${path('data')}`])
  await sh('gatehouse backup file -c embedded.yaml')
  const { items } = JSON.parse(await readFile('test/fixtures/format-1.json', 'utf8'))
  t.equal((await loadBackup(path('file'))).items.length, items)
})

t.test('both work beside a running serve, and a restore waits for its pass', async (t) => {
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => cloudflare.close())
  cloudflare.addZone('example.com')
  const serve = await startServe(t, { cloudflare: cloudflare.settings('prod') })
  const run = (line) => gatehouse(line, { GATEHOUSE_CONFIG: serve.file })
  const file = (await workspace()).path('file')
  const names = () => cloudflare.records.flatMap(({ type, name }) => (type === 'CNAME' ? name : [])).sort()
  await serve.kubectl.apply(service('web'), ingress('a', [rule('a.example.com')]))
  await until('the first host', () => names().length === 1)
  await run('resync --wait')
  t.fits(await run(`backup ${file}`), { code: 0 })

  cloudflare.latency = 1500
  const calls = cloudflare.calls.length
  await serve.kubectl.apply(ingress('b', [rule('b.example.com')]))
  await until('a pass to begin', () => cloudflare.calls.length > calls)
  t.fits(await run(`restore ${file} --yes`), { code: 0, stdout: /test is paused/ })
  t.strictSame(names(), ['a.example.com', 'b.example.com'], 'the pass has ended')
  const hosts = async () => (await serve.get('/admin/api/hosts')).items.map(({ host }) => host).sort()
  t.strictSame(await hosts(), ['a.example.com'], 'and nothing of it is left in the table')

  cloudflare.latency = 0
  const writes = cloudflare.writes.length
  t.fits(await run('resume test --wait'), { code: 0 })
  t.strictSame([await hosts(), cloudflare.writes.length], [names(), writes])
})
