// The built program, from a configuration file, as an operator runs it.
import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { stringify } from 'yaml'
import { until } from '../../infra/sandbox/processes.ts'
import { CONFIG_MAP, INGRESS, INGRESS_CLASS } from '../../lib/kube/kinds.ts'
import { COMPUTE, computeWorld, MCRT } from '../certificates/setup.js'
import { cloudflareWorld, pair } from '../cloudflare/setup.js'
import { ingress, rule } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { ADMIN_TOKEN } from '../support/world.js'
import { plot, plotWorld } from './plots.js'
import { background, gatehouse, launch, PROGRAM } from './program.js'
import { deadServer, site } from './setup.js'

/** The world only supplies the cluster and the cloud. The program has a state directory of its own. */
async function start(t, config) {
  const context = await cloudflareWorld(t, { resync: false })
  const { world } = context
  world.dropEvents = true
  const directory = t.testdir()
  const env = { GATEHOUSE_CONFIG: `${directory}/gatehouse.yaml` }
  const configure = (cluster) => {
    const clusters = { test: { ...world.source.clusters.test, ...cluster } }
    return writeFile(
      env.GATEHOUSE_CONFIG,
      stringify({ ...world.source, listen: { port: 0 }, resyncInterval: '1h', ...config, clusters }),
    )
  }
  await configure()
  await world.kubectl.apply(site('shop'))
  const run = (line) => gatehouse(line, env)
  return {
    ...context,
    directory,
    env,
    configure,
    run,
    json: async (line) => JSON.parse((await run(`${line} --json`)).stdout),
  }
}

t.test('from the first plan to decommission, with nothing else running', async (t) => {
  const { world, cloudflare, directory, configure, run, json, dns } = await start(t)
  t.fits(await run('plan'), {
    code: 2,
    stdout: /\+ create +cloudflare-dns shop.example.com +Ingress\/default\/shop[^]*Plan: 5 to create/,
  })
  t.fits(await run('doctor'), { code: 0, stdout: /✓ +test RBAC[^]*Fix: [^]*0 failed/ })
  t.strictSame([cloudflare.writes, existsSync(`${directory}/data`)], [[], false], 'not even a state directory is made')

  t.fits(await run('resync --wait'), { code: 0, stdout: /test +cloudflare +active +1 +0 +0 +0/ })
  t.strictSame(dns(), pair('shop.example.com'))
  t.fits(await run('plan'), { code: 0, stdout: 'No changes.\n' })
  t.fits(await run('hosts'), { code: 0, stdout: /shop.example.com .*Ingress\/default\/shop/ })

  await world.kubectl.apply(ingress('lost', [rule('lost.example.org')]))
  t.fits(await run('resync -w'), { code: 1, stdout: /✗ cloudflare\/tunnel: .*lost.example.org/ })
  t.fits(await run('explain ing/lost -n default'), {
    code: 0,
    stdout: /✗ .*lost.example.org[^]*Records[^]*Passes of cloudflare\/tunnel[^]*resync[^]*Next: /,
  })
  t.fits(await run('explain ing/nothing'), { code: 1, stderr: /neither on record/ })

  await configure({ server: await deadServer(t) })
  t.fits(await run('plan'), { code: 1, stdout: /cannot be reached[^]*incomplete/ })
  t.fits(await run('decommission test'), {
    code: 1,
    stdout: /- delete +cloudflare-dns shop/,
    stderr: /Nothing was done.*--yes/,
  })
  t.fits(await run('decommission test --hash stale'), { code: 1, stderr: /hash is now/ })
  const { plan } = await json('decommission test --dry-run')
  t.equal(dns().length, 2)
  cloudflare.faults.push({ match: /^POST .*batch/, times: 1 })
  t.fits(
    await run(`decommission --cluster test --hash ${plan.hash}`),
    { code: 0, stdout: /Done: / },
    'a passing failure is tried again',
  )
  t.strictSame([dns(), (await json('records')).items], [[], []])
})

t.test('beside a running serve, and through its URL', async (t) => {
  const { world, env, configure, run, json, dns } = await start(t, { deletionHold: { objects: 1 } })
  const serve = background(t, `serve -c ${env.GATEHOUSE_CONFIG}`)
  const [, url] = await serve.printed(/"url":"([^"]+)"/)
  const remote = `--url ${url} --token ${ADMIN_TOKEN}`
  t.fits(await run(`resync --wait ${remote}`), { code: 0 })
  t.strictSame(dns(), pair('shop.example.com'))
  t.strictSame(await json('records'), await json(`records ${remote}`))

  t.fits(await run('pause'), { code: 0 })
  await world.kubectl.apply(site('blog'))
  t.fits(await run('resume'), { code: 0, stderr: /^$/ })
  await until('serve to find the work in the table', () => dns().length === 4)

  await world.kubectl.delete(INGRESS_CLASS, 'cloudflare-tunnel')
  t.fits(await run('resync --wait'), { code: 2, stdout: /wait for "gatehouse approve test"/ })
  t.fits(await run(`plan ${remote}`), { code: 2, stdout: /4 removals held/ })
  t.fits(await json(`approve --yes --wait ${remote}`), { plan: { counts: { delete: 4 } }, result: { finished: true } })
  t.strictSame(dns(), [])

  await configure({ server: await deadServer(t) })
  t.fits(
    await run('decommission test --yes'),
    { code: 1, stderr: /Another process has just resynced test/ },
    'a machine with no route to the cluster asks serve before it believes the silence',
  )

  t.match((await serve.stop()).stdout, /"call":"\/admin\/api\/approve".*"msg":"admin call"/)
})

t.test('import, the dashboard and drain work from the configuration', async (t) => {
  const { world, cloudflare, env, run, json } = await start(t)
  await world.resync()
  cloudflare.calls.length = 0
  t.fits(await run('import --dry-run'), { code: 2, stdout: /= record +cloudflare-dns shop.example.com/ })
  t.fits(await run('import --yes --wait'), { code: 0 })
  t.strictSame([(await json('records')).items.length, cloudflare.writes], [5, []])

  const [, origin, token] = await background(t, 'dashboard', env).printed(/^(\S+)\/admin\/#token=(\S+)\n/)
  const ask = async (given) =>
    (await fetch(`${origin}/admin/api/hosts`, { headers: { authorization: `Bearer ${given}` } })).json()
  t.fits([await ask(token), await ask('wrong')], [{ matched: 1 }, { error: /token/ }])

  cloudflare.faults.push({ status: 403 })
  t.fits(
    await run('drain test --delete --yes'),
    { code: 1, stdout: /Not finished/ },
    'a lasting failure is given up on',
  )
})

t.test('purge waits until the resource is gone', async (t) => {
  const { world, registry } = await plotWorld(t)
  await world.apply(plot('a', { removal: 'soft' }))
  await world.patch(CONFIG_MAP, 'a', { metadata: { labels: null } })
  const url = await world.app.listen({ host: '127.0.0.1', port: 0 })
  let ended
  void gatehouse(`purge a --yes --url ${url} --token ${ADMIN_TOKEN}`).then((result) => (ended = result))
  await until('the command to end', () => world.drain(0).then(() => ended))
  t.fits(ended, { code: 0, stdout: /- delete +plot a[^]*Done: 1 step/ })
  t.strictSame(registry.names, [])
})

t.test('a purge that the provider refuses is started, and then the refusal shows', async (t) => {
  const { world, serving, held } = await computeWorld(t)
  const name = await serving()
  held.push(name)
  await world.delete(MCRT, 'web')
  await world.delete(INGRESS, 'site')
  const url = await world.app.listen({ host: '127.0.0.1', port: 0 })
  let ended
  void gatehouse(`purge ${name} --yes --url ${url} --token ${ADMIN_TOKEN}`).then((result) => (ended = result))
  await until(
    'the deletion to begin',
    async () => (await world.drain(0), (await world.records(COMPUTE))[0].state === 'purging'),
  )
  await until('the refusal', async () => (await world.advance(100), (await world.records(COMPUTE))[0].failure))
  await until('the command to end', () => world.drain(0).then(() => ended))
  t.fits(ended, { code: 1, stdout: /\nStarted\.\nError: .* will be tried again: .*\nNot finished\. Gatehouse goes on/ })
})

async function unreachable(t, files) {
  const clusters = { prod: { server: await deadServer(t), token: 'a-token', nginxIngress: {} } }
  const source = stringify({ listen: { port: 0 }, aws: { stage: 'edge' }, clusters })
  return { GATEHOUSE_CONFIG: `${t.testdir({ 'g.yaml': source, ...files })}/g.yaml` }
}

t.test('whatever acts alone on the embedded store says that a stack will not see it', async (t) => {
  const env = await unreachable(t)
  const advice = /embedded store in \S+data\b.*stack.*table: gatehouse-edge/
  for (const line of ['pause', 'resume', 'drain prod --yes', 'resync'])
    t.fits(await gatehouse(line, env), { stderr: advice }, line)
  t.fits(await gatehouse('status', env), { code: 0, stderr: /^$/ })
  const serve = background(t, `serve --cluster prod -c ${env.GATEHOUSE_CONFIG}`)
  await serve.printed(/listening/)
  t.fits(await serve.stop(), { stdout: advice })
})

t.test('a state directory that cannot be read is not an empty one', async (t) => {
  const env = await unreachable(t, { data: 'a file, since root may read any directory' })
  t.fits(await gatehouse('status --check', env), { code: 1, stderr: /state directory .* cannot be opened/ })
})

t.test('an empty flag stands for neither the environment nor everything', async (t) => {
  const env = await unreachable(t)
  for (const line of ['pause --url', 'pause --config', 'import --controller', 'explain ing/a --namespace']) {
    const words = line.split(' ')
    const { ended } = launch(process.execPath, [PROGRAM, ...words, ''], env)
    t.fits(await ended, { code: 1, stderr: `gatehouse: ${words.at(-1)} is empty\n` }, line)
  }
})

t.test('doctor reports a broken configuration as a failed check', async (t) => {
  const file = `${t.testdir({ 'g.yaml': 'clustres: {}' })}/g.yaml`
  const { code, stdout } = await gatehouse(`doctor --json -c ${file}`)
  t.equal(code, 1)
  t.fits(JSON.parse(stdout).checks.at(-1), {
    check: 'configuration',
    result: 'failed',
    detail: /did you mean "clusters"/,
  })
})

const skip =
  !spawnSync('script', ['--version']).stdout?.includes('util-linux') && "util-linux's script is needed for a terminal"

t.test('on a terminal it has colour, and asks', { skip }, async (t) => {
  const { world, env, run } = await start(t)
  await run('resync --wait')
  async function answering(answer) {
    const command = `"${process.execPath}" "${PROGRAM}" drain test`
    const { child, printed, ended } = launch('script', ['-qec', command, '/dev/null'], { ...env, TERM: 'xterm' })
    await printed(/to go ahead: /)
    child.stdin.write(answer)
    return { ...(await ended), finalizers: (await world.get(INGRESS, 'shop')).metadata.finalizers?.length ?? 0 }
  }
  t.fits(await answering('no\n'), { code: 1, stdout: containing('\x1b[33m~ release'), finalizers: 1 })
  t.fits(await answering('\x04'), { code: 1, stdout: /Nothing was done/, finalizers: 1 })
  t.fits(await answering('yes\n'), { code: 0, finalizers: 0 })
})
