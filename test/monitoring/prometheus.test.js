import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse, stringify } from 'yaml'
import { freePort, startChild, until } from '../../infra/sandbox/processes.ts'
import { prometheusProgram } from '../../infra/sandbox/tools.ts'
import { SERVICE } from '../../lib/kube/kinds.ts'
import { DAY, SECOND } from '../../lib/support/time.ts'
import { certificate, computeWorld, naming } from '../certificates/setup.js'
import { scraped } from '../hosts/tools.js'
import { numbered } from '../operations/setup.js'
import { endpoints, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'

const TOKEN = 'read-only-token-for-tests'
const shipped = (name) => readFileSync(new URL(`../../examples/monitoring/${name}`, import.meta.url), 'utf8')
const { panels, templating } = JSON.parse(shipped('grafana.json'))
const [{ rules }] = parse(shipped('alerts.yaml')).groups

/** A real Prometheus with the shipped configuration, in more of a hurry. Returns a function that calls its API. */
async function startPrometheus(t, target) {
  const config = { ...parse(shipped('prometheus.yaml')), global: { scrape_interval: '1s', evaluation_interval: '1s' } }
  config.scrape_configs[0].static_configs = [{ targets: [target], labels: { cluster: 'where-gatehouse-runs' } }]
  const cwd = t.testdir({
    'prometheus.yml': stringify(config),
    'alerts.yaml': shipped('alerts.yaml'),
    'gatehouse-token': TOKEN,
  })
  const address = `127.0.0.1:${await freePort()}`
  const child = startChild(await prometheusProgram(), [`--web.listen-address=${address}`], join(cwd, 'log'), { cwd })
  t.teardown(() => child.stop())
  return async (route, query) => {
    child.assertRunning()
    const { data, error } = await (
      await fetch(`http://${address}/api/v1/${route}?${new URLSearchParams(query)}`)
    ).json()
    if (error) throw new Error(error)
    return data
  }
}

const published = (name) => [
  ...[service(name), endpoints(name), certificate(name, [`${name}.example.com`])],
  naming(name, name, { rules: [rule(`${name}.example.com`, path('/', name))] }),
]

t.test('Prometheus scrapes a cluster that has a failing host', async (t) => {
  const { world, provision } = await computeWorld(t, { config: { readOnlyToken: TOKEN } })
  await world.apply(service('web'), endpoints('web'), ...published('shop'))
  await provision()
  const [first] = Object.keys(await scraped(world, 'gatehouse_certificate_expiry_seconds', 'certificate'))
  await world.advance(DAY)
  await world.apply(...numbered(5, published).flat())
  await provision()
  await world.delete(SERVICE, 'shop')
  await world.resync()

  const ask = await startPrometheus(t, new URL(await world.app.listen({ host: '127.0.0.1', port: 0 })).host)
  const query = async (query) => (await ask('query', { query })).result
  await until('two scrapes', async () => (await query('count_over_time(gatehouse_hosts[1m]) > 1')).length > 0)

  await t.test('and the alert for it is raised', async (t) => {
    const raised = async () =>
      (await ask('alerts')).alerts.find(({ labels }) => labels.alertname === 'GatehouseHostsFailing')
    t.fits(await until('the alert', raised), {
      labels: { cluster: 'test' },
      annotations: { summary: 'Failing hosts in test: 1' },
    })
  })

  await t.test('only the five certificates that expire first have a series', async (t) => {
    const series = await query('sort(gatehouse_certificate_expiry_seconds)')
    const days = series.map(({ value: [, seconds] }) => Math.round((seconds * SECOND) / DAY))
    t.strictSame(days, [89, 90, 90, 90, 90])
    t.equal(series[0].metric.certificate, first)
    const { items } = (await world.admin('GET', `/admin/api/hosts?search=${first}`)).json()
    t.fits(items, [{ host: 'shop.example.com' }], 'and the search that the alert suggests finds the host')
  })

  const [, clusters] = templating.list
  const filledIn = (expr) => expr.replaceAll('$cluster', clusters.allValue).replaceAll('$__rate_interval', '1m')
  const graphs = panels.flatMap(({ title, targets }) => targets.map((target) => ({ ...target, title })))

  await t.test(
    'every series that a rule or a panel selects is exported, with the labels that it groups by',
    async (t) => {
      // Only a real `serve` reloads, and its tests read that gauge.
      const ofTheFleet = rules.filter(({ alert }) => alert !== 'GatehouseReloadFailed')
      for (const expr of [...ofTheFleet, ...graphs].map(({ expr }) => filledIn(expr))) {
        const [selector] = /(gatehouse_\w+|\bup)(\{.*?\})?/.exec(expr)
        const [{ metric = {} } = {}] = await query(selector)
        const labels = [...expr.matchAll(/by \((.*?)\)/g)].flatMap(([, list]) => list.split(', '))
        t.strictSame(
          ['__name__', ...labels].filter((label) => !metric[label]),
          [],
          selector,
        )
      }
    },
  )

  await t.test('every panel has data, and the labels of its legend', async (t) => {
    for (const { title, expr, legendFormat = '' } of graphs) {
      // The cluster itself has no trouble.
      const [{ metric } = {}] = await query(filledIn(expr).replace(/ > 0$/, ''))
      const labels = [...legendFormat.matchAll(/\{\{(\w+)\}\}/g)].map(([, label]) => label)
      t.ok(metric && labels.every((label) => metric[label]), title)
    }
    const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(clusters.query)
    t.strictSame(await ask(`label/${label}/values`, { 'match[]': metric }), ['test'], 'the list of clusters')
  })
})
