import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { until } from '../../infra/sandbox/processes.ts'
import { GATEHOUSE } from '../support/serve.js'
import t from '../support/tap.js'

const run = promisify(execFile)

t.test('the sandbox reconciles the examples, follows kubectl, and leaves nothing behind', async (t) => {
  const ownKubeconfig = join(t.testdir({ config: 'mine' }), 'config')
  const child = spawn(process.execPath, [...GATEHOUSE, 'sandbox'], {
    env: { ...process.env, KUBECONFIG: ownKubeconfig, NO_COLOR: '1' },
  })
  t.teardown(() => child.kill('SIGKILL'))
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  const printed = (pattern) =>
    until(String(pattern), () => pattern.exec(output) ?? (child.exitCode !== null && t.bailout(output)), 600_000)

  const [, kubeconfig, kubectl, example] = await printed(/export KUBECONFIG=(\S+)\n\s+(\S+) apply -f (\S+)/)
  t.match(output, /route +shop.example.com \^\/api\(\/\|\$\) -> http:\/\/api.shop.svc.cluster.local:8080/)
  t.match(output, /CNAME +shop.example.com -> \S+cfargotunnel.com/)
  t.match(output, /login +wiki.example.com[^]*route +wiki.example.com -> \S+edge-nginx\S+, with an Access token only/)
  t.match(output, /Simulated:[^]*Cloudflare's API/)

  await run(kubectl, ['apply', '-f', example, '--cache-dir', t.testdirName], { env: { KUBECONFIG: kubeconfig } })
  await printed(/CNAME +blog.example.com/)
  const [, url, token, log] = /Admin URL: +(\S+)\s+Admin token: +(\S+)[^]*Log: +(\S+)/.exec(output)
  const step = await until('the log', () =>
    readFileSync(log, 'utf8')
      .split('\n')
      .find((line) => line.includes('blog.example.com')),
  )
  t.match(JSON.parse(step).cause, /^[0-9a-f-]{36}$/, 'the audit webhook carried it')
  const { items } = await (
    await fetch(`${url}api/records?cluster=sandbox`, { headers: { authorization: `Bearer ${token}` } })
  ).json()
  t.ok(items.some(({ name }) => name === 'blog.example.com'))

  const directory = join(kubeconfig, '..')
  const ours = async () =>
    (await run('ps', ['-eww', '-o', 'args'])).stdout.split('\n').filter((line) => line.includes(directory))
  t.ok((await ours()).length >= 2)
  child.kill('SIGINT')
  t.strictSame(await once(child, 'exit'), [0, null])
  t.strictSame([await ours(), existsSync(directory), readFileSync(ownKubeconfig, 'utf8')], [[], false, 'mine'])
})
