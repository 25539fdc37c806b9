import type { Metric } from '../contract/index.ts'

export const CHANGES: Metric = {
  name: 'gatehouse_changes_total',
  help: 'Announced changes to watched kinds',
  type: 'counter',
}

export const PASSES: Metric = {
  name: 'gatehouse_pass_duration_seconds',
  help: 'Passes, by how they ended',
  type: 'histogram',
  buckets: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60],
}

export const STEPS: Metric = {
  name: 'gatehouse_steps_total',
  help: 'Changes made to resources, or tried',
  type: 'counter',
}

export const CLOUD_CALLS: Metric = {
  name: 'gatehouse_cloud_calls_total',
  help: 'Calls to providers, by account and result',
  type: 'counter',
}
