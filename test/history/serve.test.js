// The history and notifications of a real `serve`, as its operator meets them.
import { userInfo } from 'node:os'
import { until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { SECRET_PATH, startReceiver } from '../notifications/receiver.js'
import { gatehouse } from '../operations/program.js'
import { site } from '../operations/setup.js'
import { endpoints, path, service } from '../support/manifests.js'
import { startServe } from '../support/serve.js'
import t, { containing } from '../support/tap.js'
import { ADMIN_TOKEN } from '../support/world.js'

t.test('a broken host is told, and the commands are remembered', async (t) => {
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => cloudflare.close())
  cloudflare.addZone('example.com')
  const [hanging, receiver] = [await startReceiver(t), await startReceiver(t)]
  hanging.status = undefined
  const notifications = [{ url: hanging.url }, { url: receiver.url }]
  const serve = await startServe(t, { cloudflare: cloudflare.settings('prod') }, { notifications })
  const local = (line) => gatehouse(line, { GATEHOUSE_CONFIG: serve.file })
  const remote = (line) => gatehouse(line, { GATEHOUSE_URL: serve.url, GATEHOUSE_TOKEN: ADMIN_TOKEN })

  await serve.kubectl.apply(service('web'), endpoints('web'), site('blog'), site('shop', path('/', 'missing')))
  await until('a notification', () => receiver.messages.length > 0 && hanging.attempts.length > 0)
  t.fits(receiver.messages, [{ failing: [{ host: 'shop.example.com', message: /missing/ }] }])

  await local('pause')
  t.fits(await remote('resync'), { code: 0, stdout: /^test is paused, so it is not resynced\..*\n$/ })
  await remote('resume')
  const { username } = userInfo()
  const { items, next } = JSON.parse((await remote('history --limit 1 --kind resume --json')).stdout)
  t.fits([items, next], [[{ kind: 'resume', user: `${username} (adminToken)` }], null])
  t.fits(await local('history'), {
    code: 0,
    stdout: containing(`test  Paused the cluster  by ${username} (--config)\n`),
  })
  t.fits(await remote('history blog.example.com'), { stdout: /Cause: Ingress\/default\/blog: .*\n +create / })

  const [, cursor] = /--next (\S+)/.exec((await remote('history --limit 1')).stdout)
  t.fits(await remote(`history --limit 1 --next ${cursor}`), { stdout: /Paused the cluster/ })
  t.fits(await remote('history other.example.com'), { code: 0, stdout: 'No history.\n' })
  t.fits(await remote('history --limit many'), { code: 1, stderr: /Expected a whole number/ })
  t.notOk(serve.log().includes(SECRET_PATH))
})
