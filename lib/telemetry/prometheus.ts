import { Counter, Gauge, Histogram, Registry } from 'prom-client'
import type { Measurement, Meter } from '../contract/index.ts'

export class PrometheusMeter implements Meter {
  readonly #registry = new Registry()
  readonly contentType = this.#registry.contentType

  record(measurement: Measurement): void {
    recordIn(this.#registry, measurement)
  }

  /** Gauges are given afresh for each scrape, so that one which no longer applies disappears. */
  async scrape(gauges: Measurement[]): Promise<string> {
    const current = new Registry()
    for (const gauge of gauges) recordIn(current, gauge)
    return Registry.merge([this.#registry, current]).metrics()
  }
}

function recordIn(
  registry: Registry,
  { metric: { name, help, type, buckets }, value, labels = {} }: Measurement,
): void {
  const known = registry.getSingleMetric(name)
  const options = { name, help, labelNames: Object.keys(labels), registers: [registry] }
  if (type === 'counter') (known instanceof Counter ? known : new Counter(options)).inc(labels, value)
  else if (type === 'gauge') (known instanceof Gauge ? known : new Gauge(options)).set(labels, value)
  else
    (known instanceof Histogram ? known : new Histogram({ ...options, ...(buckets && { buckets }) })).observe(
      labels,
      value,
    )
}
