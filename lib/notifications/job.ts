import type { Around, Job, Log, Meter, Metric, SecretRef, Secrets } from '../contract/index.ts'
import { readHosts, type HostReader } from '../hosts/read.ts'
import { isBusy, type Work } from '../state/work.ts'
import { all } from '../support/batches.ts'
import { same } from '../support/hash.ts'
import { MINUTE, SECOND } from '../support/time.ts'
import { FORMATS } from './message.ts'
import { compare, failoversTo, isEmpty, type News } from './news.ts'
import { post } from './post.ts'

const NOTIFICATIONS: Metric = {
  name: 'gatehouse_notifications_total',
  help: 'Notifications that were sent, or tried',
  type: 'counter',
}

/** The longest that news waits for the passes that are under way, which may have more of it. */
const LONGEST_GATHERING = MINUTE

export interface Destination {
  url: SecretRef
  format: keyof typeof FORMATS
}

export interface Notifier extends HostReader {
  log: Log
  meter: Meter
  secrets: Secrets
  around: Around
  /** Without the setting `failover`, there are none to look for. */
  failsOver?: boolean
  policy: HostReader['policy'] & { timeouts: { call: number } }
}

/** A key whose controller has lost its section stays dirty for good. */
const isUnderWay = ({ targets }: Notifier, item: Work): boolean =>
  isBusy(item) && targets.some(({ cluster, name }) => cluster === item.key.cluster && name === item.key.controller)

/**
 * Tells one destination what has changed since it was last told. Nothing is queued for it, so after an outage of its
 * own it gets one message, about how things stand then.
 */
export function notifying(notifier: Notifier, { url, format }: Destination, name: string): Job {
  const { state, clock, log, meter, secrets, around, policy } = notifier

  async function send(cluster: string, news: News, sent: number): Promise<void> {
    const message = FORMATS[format](news, { cluster, sent, at: clock.now(), redact: (text) => secrets.redact(text) })
    const labels = { cluster, destination: name }
    try {
      const address = await secrets.read(url)
      await around({ system: 'cloud', name, write: true }, () => post(address, message, policy.timeouts.call))
    } catch (error) {
      meter.record({ metric: NOTIFICATIONS, value: 1, labels: { ...labels, result: 'error' } })
      throw error
    }
    meter.record({ metric: NOTIFICATIONS, value: 1, labels: { ...labels, result: 'ok' } })
    log.info(labels, 'notification sent')
  }

  async function run(cluster: string, waitingSince = clock.now()): Promise<boolean> {
    if ((await state.clusters.get(cluster)).stopped) return false
    // The keys come first: a pass that ends between the two reads has then stored its hosts.
    const items = await state.work.list(cluster)
    const [told, hosts, holdings] = await all([
      state.notified.get(cluster, name),
      readHosts(notifier, cluster),
      notifier.failsOver ? state.holders.read() : [],
    ])
    const { news, next } = compare(told, hosts, items, failoversTo(cluster, holdings, clock.now()))
    if (!isEmpty(news)) {
      if (items.some((item) => isUnderWay(notifier, item)) && clock.now() - waitingSince < LONGEST_GATHERING)
        return true
      await send(cluster, news, next.sent++)
    }
    if (!same(next, told)) await state.notified.put(cluster, name, next)
    return false
  }

  return { name, delay: 5 * SECOND, followsHosts: true, run }
}
