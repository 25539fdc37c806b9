// The gauges that the schedule sends to CloudWatch. They come from the table, so they cover outbound clusters too.
import type { Measurement, Meter, Metric } from '../../contract/index.ts'
import {
  clusterGauges,
  FAILING_KEYS,
  gaugesOf,
  HELD_OBJECTS,
  HOSTS,
  RESYNC_AGE,
  TROUBLE,
} from '../../operations/inspect/gauges.ts'
import type { Observer } from '../../operations/inspect/troubles.ts'
import { all, inParallel } from '../../support/batches.ts'

const having = (gauges: Measurement[], wanted: Metric) => gauges.filter(({ metric }) => metric === wanted)
const sumOf = (gauges: Measurement[]): number => gauges.reduce((sum, { value }) => sum + value, 0)
const failingHosts = (gauges: Measurement[]) =>
  having(gauges, HOSTS).filter(({ labels }) => labels?.health === 'failing')

async function measure(observer: Observer, alarmMeter: Meter, cluster: string): Promise<Measurement[]> {
  const { runtime } = observer
  const controllers = runtime.routings(cluster)
  const [ofControllers, ofCluster] = await all([
    inParallel(controllers, ({ name }) => gaugesOf(runtime, { cluster, name })),
    clusterGauges(observer, cluster),
  ])
  const gauges = [...ofControllers.flat(), ...ofCluster]
  // CloudWatch charges for each series, even one that is always zero.
  for (const gauge of gauges) if (gauge.metric !== TROUBLE || gauge.value > 0) runtime.meter.record(gauge)

  const labels = { cluster }
  for (const gauge of failingHosts(gauges)) alarmMeter.record(gauge)
  for (const metric of [FAILING_KEYS, HELD_OBJECTS])
    alarmMeter.record({ metric, labels, value: sumOf(having(gauges, metric)) })
  // While a controller has never resynced there is no age, and the alarm takes a missing one for too high.
  const ages = having(gauges, RESYNC_AGE).map(({ value }) => value)
  if (ages.length === controllers.length) alarmMeter.record({ metric: RESYNC_AGE, labels, value: Math.max(0, ...ages) })
  return gauges
}

/** `alarmMeter` gets what the alarms read. The totals are for a fleet that is too large for more alarms than one. */
export async function measureFleet(observer: Observer, alarmMeter: Meter): Promise<void> {
  const clusters = Object.keys(observer.config.clusters)
  const gauges = (await inParallel(clusters, (cluster) => measure(observer, alarmMeter, cluster))).flat()
  alarmMeter.record({ metric: HOSTS, labels: { health: 'failing' }, value: sumOf(failingHosts(gauges)) })
  alarmMeter.record({ metric: HELD_OBJECTS, value: sumOf(having(gauges, HELD_OBJECTS)) })
}
