import { exec } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { promisify } from 'node:util'
import { until } from '../../infra/sandbox/processes.ts'
import { launch } from '../operations/program.js'
import { GATEHOUSE } from '../support/serve.js'
import t from '../support/tap.js'

t.test('the commands that the fleet prints move a host, move it back, and make it fail over', async (t) => {
  const { child } = launch(process.execPath, [...GATEHOUSE, 'sandbox', '--fleet'], { NO_COLOR: '1' })
  t.teardown(() => child.kill('SIGINT'))
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  const printed = (pattern) =>
    until(String(pattern), () => pattern.exec(output) ?? (child.exitCode !== null && t.bailout(output)), 600_000)
  const [, text] = await printed(/In another terminal:\n([^]*)Changes appear below/)
  const [, config] = /Config: +(\S+)/.exec(output)
  const [signIn, hosts, move, moveBack, stop, history, events] = text.match(/^ {2}\S.*/gm)
  const env = { PATH: process.env.PATH, HOME: t.testdir() }
  const typed = (line) => promisify(exec)(`${signIn}\n${line}`, { env }).then(({ stdout }) => stdout)
  async function leadsTo(tunnel, action) {
    output = ''
    const reply = await action()
    await printed(new RegExp(`\\+ CNAME +shop.example.com -> the tunnel ${tunnel}`))
    return reply
  }

  t.match(await typed(hosts), /green +shop.example.com +ready, standby .*held by blue. The standby green is ready/)
  t.match(await typed(events), /Normal +Standby/)
  await t.rejects(typed(move), {
    code: 1,
    stdout: /> move +host shop.example.com +to green/,
    stderr: /Nothing was done/,
  })
  await t.rejects(typed(move.replace('green', 'gren')), { code: 1, stderr: /There is no cluster gren/ })
  t.match(await leadsTo('green', () => typed(`${move} --yes`)), /Done: 1 step/)
  t.match(await typed(hosts), /blue +shop.example.com +ready, standby .*held by green/, 'it returns when DNS has moved')
  await leadsTo('blue', () => typed(`${moveBack} --yes`))
  await leadsTo('green', () => typed(stop))
  t.match(await typed(history), /Failed 1 host over to green/)
  await t.rejects(typed(`${moveBack} --yes`), { code: 1, stdout: /blue is not ready: .*\n[^]*add --force/ })

  child.kill('SIGINT')
  t.strictSame([await once(child, 'exit'), existsSync(config)], [[0, null], false])
})
