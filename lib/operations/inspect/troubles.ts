// What is wrong with a cluster itself, as opposed to one of its hosts. Status, doctor and the metrics all read this.
import { z } from 'zod'
import type { ClusterSettings } from '../../config/cluster.ts'
import { overdueAfter, type ClusterState, type Heartbeat } from '../../state/clusters.ts'
import type { Work } from '../../state/work.ts'
import { counted } from '../../support/text.ts'
import { timestamp } from '../../support/time.ts'
import type { OperationContext } from '../context.ts'

export const troubleShape = z.object({
  code: z
    .enum([
      'ClusterChanged',
      'ClusterUnreachable',
      'ClusterRefuses',
      'NeverConnected',
      'NeverResynced',
      'ResyncFailed',
      'ResyncOverdue',
      'WatchBroken',
      'TriggerQuiet',
      'JobFailing',
    ])
    .describe('Names the kind of trouble, and never changes'),
  message: z.string(),
  fix: z.string(),
})
export type Trouble = z.output<typeof troubleShape>

/** Nothing of the cluster can be read, so keys and resyncs fail too, for no reason of their own. */
export const cutsOff = ({ code }: Trouble): boolean =>
  ['ClusterChanged', 'ClusterUnreachable', 'ClusterRefuses', 'NeverConnected'].includes(code)

export type Observer = Pick<OperationContext, 'runtime'> & {
  config: Pick<OperationContext['config'], 'clusters' | 'resyncInterval'>
}

/** What the table says of a cluster. */
export interface Signs {
  cluster: ClusterState
  heartbeats: Heartbeat[]
  jobs?: Work[]
}

export const isOverdue = ({ config, runtime }: Observer, succeededAt: number): boolean =>
  runtime.clock.now() - succeededAt > overdueAfter(config.resyncInterval)

function contactTrouble({ cluster, heartbeats }: Signs, settings?: ClusterSettings): Trouble | undefined {
  const { name, identity, answeredAs, unreachable, refused } = cluster
  if (unreachable) {
    const fix = `Check that its API server is up, and the address and certificate authority in clusters.${name}`
    return { code: 'ClusterUnreachable', message: `It does not answer: ${unreachable}`, fix }
  }
  if (refused) {
    const fix = `Check the credential in clusters.${name}, and that the output of "gatehouse manifests" is applied there`
    return { code: 'ClusterRefuses', message: `It refuses our credential: ${refused}`, fix }
  }
  if (answeredAs && answeredAs !== identity)
    return {
      code: 'ClusterChanged',
      message: `It is not the cluster it was: kube-system has the UID ${answeredAs}, not ${identity ?? ''}`,
      fix: `If it was rebuilt, run "gatehouse rebind ${name}". Otherwise correct clusters.${name}`,
    }
  if (!settings?.outbound || heartbeats.length > 0) return undefined
  return {
    code: 'NeverConnected',
    message: 'It is outbound, and its own process has never connected',
    fix: `Run "gatehouse serve --cluster ${name}" where the cluster can be reached, with the same state.table`,
  }
}

function resyncTroubles(observer: Observer, { cluster: { name }, heartbeats }: Signs): Trouble[] {
  const configured = observer.runtime.routings(name).map((routing) => routing.name)
  const controllers = configured.length > 0 ? configured : heartbeats.map(({ controller }) => controller)
  const start = observer.config.clusters[name]?.outbound
    ? `Check that "gatehouse serve --cluster ${name}" is running, with this configuration`
    : 'Check that "gatehouse serve" is running, or that the stack\'s schedule is'
  return controllers.flatMap((controller): Trouble | [] => {
    const { error, succeededAt } = heartbeats.find((heartbeat) => heartbeat.controller === controller) ?? {}
    if (error) {
      const fix = `Mend the cause, then run "gatehouse resync ${name} --wait"`
      return { code: 'ResyncFailed', message: `The last resync of ${controller} failed: ${error}`, fix }
    }
    if (succeededAt === undefined)
      return { code: 'NeverResynced', message: `${controller} has never resynced`, fix: start }
    if (!isOverdue(observer, succeededAt)) return []
    return {
      code: 'ResyncOverdue',
      message: `${controller} has not resynced since ${timestamp(succeededAt)}`,
      fix: start,
    }
  })
}

function watchTrouble({ name, brokenWatch }: ClusterState, settings?: ClusterSettings): Trouble | undefined {
  if (!brokenWatch || settings?.watch === false) return undefined
  const { kinds, error } = brokenWatch
  return {
    code: 'WatchBroken',
    message: `The watch of ${kinds.join(', ')} is broken, so changes wait for a resync: ${error}`,
    fix: `Run "gatehouse doctor ${name}" to check the rights, and check that no proxy cuts long requests short`,
  }
}

/** A cluster may be left to the resyncs on purpose. */
function hasTrigger({ lastEventAt }: ClusterState, settings?: ClusterSettings): boolean {
  if (!settings) return lastEventAt !== undefined
  const { watch, webhookToken, admissionToken, pubsub, eks } = settings
  return watch || !!(webhookToken ?? admissionToken ?? pubsub) || (!!eks && eks.auditLog !== false)
}

function quietTrouble(cluster: ClusterState, settings?: ClusterSettings): Trouble | undefined {
  const { name, missed, lastEventAt = 0 } = cluster
  if (!missed || lastEventAt >= missed.at || !hasTrigger(cluster, settings)) return undefined
  const source = settings?.watch ? 'the log of its watches' : `that the cluster's event source posts to /hooks/${name}/`
  return {
    code: 'TriggerQuiet',
    message: `Its trigger has gone quiet: the resync at ${timestamp(missed.at)} found changes to ${counted(missed.keys, 'key')} that no event announced`,
    fix: `Check ${source}, then edit a watched object: the next event clears this`,
  }
}

/** One failure may be a hiccup. A job that has left the configuration is not tried again. */
function jobTroubles({ runtime }: Observer, { jobs = [] }: Signs): Trouble[] {
  return jobs
    .filter(({ key, failures = 0 }) => failures > 1 && runtime.jobs.some(({ name }) => name === key.name))
    .map(({ key: { name }, failures = 0, error = '' }) => ({
      code: 'JobFailing',
      message: `${name} has failed ${counted(failures, 'time')} in a row: ${error}`,
      fix: `Check ${name} in the configuration. It is tried again within 10 minutes`,
    }))
}

/** The cause comes without its consequences. A cluster that an operator has stopped has no troubles. */
export function troublesOf(observer: Observer, signs: Signs): Trouble[] {
  const { cluster } = signs
  if (cluster.stopped) return []
  const settings = observer.config.clusters[cluster.name]
  const contact = contactTrouble(signs, settings)
  if (contact) return [contact, ...jobTroubles(observer, signs)]
  const trigger = watchTrouble(cluster, settings) ?? quietTrouble(cluster, settings)
  return [...resyncTroubles(observer, signs), ...(trigger ? [trigger] : []), ...jobTroubles(observer, signs)]
}
