import type { Clock, Measurement, Meter, Metric } from '../contract/index.ts'
import { chunks, memoised } from '../support/collections.ts'

/** CloudWatch drops a line with more. */
const MOST_VALUES = 100

interface Series {
  metric: Metric
  labels: Record<string, string>
  values: number[]
}

const unitOf = ({ name }: Metric): string => (name.endsWith('_seconds') ? 'Seconds' : 'Count')

/** CloudWatch's embedded metric format: metrics as log lines, which take no call and no right. */
export class EmbeddedFormatMeter implements Meter {
  readonly #series = new Map<string, Series>()

  constructor(
    private readonly namespace: string,
    private readonly clock: Clock,
    private readonly write: (line: string) => void,
  ) {}

  record({ metric, value, labels = {} }: Measurement): void {
    const { values } = memoised(this.#series, JSON.stringify([metric.name, labels]), (): Series => ({
      metric,
      labels,
      values: [],
    }))
    if (metric.type === 'histogram') values.push(value)
    else values[0] = value + (metric.type === 'counter' ? (values[0] ?? 0) : 0)
  }

  /** Writes what has been recorded since the last time. Call it before the function is frozen. */
  flush(): void {
    for (const { metric, labels, values } of this.#series.values()) {
      const directive = {
        Namespace: this.namespace,
        // An empty dimension would make the whole line invalid.
        Dimensions: [Object.keys(labels).filter((name) => labels[name])],
        Metrics: [{ Name: metric.name, Unit: unitOf(metric) }],
      }
      const _aws = { Timestamp: this.clock.now(), CloudWatchMetrics: [directive] }
      for (const some of chunks(values, MOST_VALUES))
        this.write(`${JSON.stringify({ _aws, ...labels, [metric.name]: some.length === 1 ? some[0] : some })}\n`)
    }
    this.#series.clear()
  }
}
