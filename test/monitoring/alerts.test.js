import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parse } from 'yaml'
import { promtoolProgram } from '../../infra/sandbox/tools.ts'
import { troubleShape } from '../../lib/operations/inspect/troubles.ts'
import t from '../support/tap.js'

const RULES = fileURLToPath(new URL('../../examples/monitoring/alerts.yaml', import.meta.url))
const [{ rules }] = parse(readFileSync(RULES, 'utf8')).groups
const promtool = await promtoolProgram().catch(() => undefined)
const skip = !promtool && 'promtool is not on PATH, and apt could not fetch it'

const DAY = 86_400
const TROUBLE_ALERTS = {
  ClusterChanged: ['ClusterCutOff', 10],
  ClusterUnreachable: ['ClusterCutOff', 10],
  ClusterRefuses: ['ClusterCutOff', 10],
  NeverConnected: ['ClusterCutOff', 10],
  NeverResynced: ['NotResyncing', 15],
  ResyncFailed: ['NotResyncing', 15],
  ResyncOverdue: ['NotResyncing', 15],
  WatchBroken: ['TriggerDown', 15],
  TriggerQuiet: ['TriggerDown', 15],
  JobFailing: ['JobFailing', 15],
}

/** Each is a series with a good and a bad value, and the one alert that fires once it has been bad for so many minutes. */
const CASES = [
  ['gatehouse_hosts', 'health="failing"', [0, 2], 'HostsFailing', 5],
  ['gatehouse_outdated_hosts', '', [0, 1], 'HostsOutOfDate', 30],
  ['gatehouse_unverified_hosts', '', [0, 1], 'HostsNotVerified', 60],
  ['gatehouse_certificate_expiry_seconds', 'certificate="shop/tls"', [14 * DAY, 13 * DAY], 'CertificateExpiring', 60],
  ['gatehouse_held_objects', 'controller="ngrok"', [0, 11], 'RemovalsHeld', 5],
  ['gatehouse_failing_keys', 'controller="ngrok"', [0, 1], 'KeysFailing', 15],
  ...Object.entries(TROUBLE_ALERTS).map(([code, alert]) => [
    'gatehouse_cluster_trouble',
    `code="${code}"`,
    [0, 1],
    ...alert,
  ]),
]

const firing = (minute, ...alerts) => ({
  expr: 'count by (alertname, cluster) (ALERTS{alertstate="firing"})',
  eval_time: `${minute}m`,
  exp_samples: alerts.map((labels) => ({ labels: `{${labels}}`, value: 1 })),
})
const series = (series, values) => ({ series, values })
const HEALTHY = [
  series('up{job="gatehouse"}', '1x200'),
  series('gatehouse_hosts{cluster="prod",health="ready"}', '1000x200'),
  series('gatehouse_hosts{cluster="prod",health="waiting"}', '3x200'),
]

/** It turns bad at minute 10, and is mended a minute after it fires. Two processes report it. */
function scenario([metric, labels, [good, bad], alert, minutes]) {
  const values = `${good}x9 ${bad}x${minutes} ${good}x5`
  const reported = ['a', 'b'].map((instance) =>
    series(`${metric}{cluster="prod",instance="${instance}",${labels}}`, values),
  )
  return {
    name: `${alert} ${labels}`,
    interval: '1m',
    input_series: [...HEALTHY, ...reported],
    promql_expr_test: [
      firing(9 + minutes),
      firing(10 + minutes, `alertname="Gatehouse${alert}",cluster="prod"`),
      firing(11 + minutes),
    ],
  }
}

const DOWN = 'alertname="GatehouseDown"'
const OTHER_SCENARIOS = [
  {
    name: 'a scrape fails',
    input_series: [series('up{job="gatehouse"}', '1x9 0x5 1')],
    promql_expr_test: [firing(14), firing(15, DOWN), firing(16)],
  },
  {
    name: 'a reload is refused',
    input_series: [...HEALTHY, series('gatehouse_reload_failed{instance="a"}', '0x9 1x5 0')],
    promql_expr_test: [firing(14), firing(15, 'alertname="GatehouseReloadFailed"'), firing(16)],
  },
  { name: 'there is no target', input_series: [], promql_expr_test: [firing(4), firing(5, DOWN)] },
  {
    name: 'what the page says',
    input_series: [series('gatehouse_hosts{cluster="prod",health="failing"}', '2x5')],
    alert_rule_test: [
      {
        eval_time: '5m',
        alertname: 'GatehouseHostsFailing',
        exp_alerts: [
          {
            exp_labels: { cluster: 'prod', severity: 'critical' },
            exp_annotations: {
              summary: 'Failing hosts in prod: 2',
              description: '"gatehouse status prod" names the hosts, their causes and the fixes.',
            },
          },
        ],
      },
    ],
  },
].map((test) => ({ interval: '1m', ...test }))

function expectSuccess(t, ...args) {
  const { status, stdout, stderr } = spawnSync(promtool, args, { encoding: 'utf8' })
  t.equal(status, 0, `promtool ${args[0]}`, { output: stdout + stderr })
}

t.test('every trouble has an alert, and every alert a case', async (t) => {
  t.strictSame(Object.keys(TROUBLE_ALERTS), troubleShape.shape.code.options)
  t.strictSame(
    rules.map(({ alert }) => alert).sort(),
    [...new Set(['Down', 'ReloadFailed', ...CASES.map((one) => one[3])])].map((name) => `Gatehouse${name}`).sort(),
  )
})

t.test('each alert fires alone, once, after its time, and ends with its cause', { skip }, async (t) => {
  const tests = [...CASES.map(scenario), ...OTHER_SCENARIOS]
  const directory = t.testdir({ 'tests.json': JSON.stringify({ rule_files: [RULES], tests }) })
  expectSuccess(t, 'check', 'rules', RULES)
  expectSuccess(t, 'test', 'rules', join(directory, 'tests.json'))
})
