// The checks that need only what the table says of a cluster, and so agree with `gatehouse status`.
import { counted } from '../../support/text.ts'
import { DAY, timestamp } from '../../support/time.ts'
import { inCharge, notRunHere } from '../clusters.ts'
import type { ClusterStatus, ControllerStatus } from '../inspect/status.ts'
import { cutsOff } from '../inspect/troubles.ts'
import { failed, firstFew, passed, skipped, warned, type Check, type Verdict } from './checks.ts'

/** For a cluster that another process runs: what that process last found. */
export function checkFromAfar({ name, troubles }: ClusterStatus): Verdict {
  const trouble = troubles.find(cutsOff)
  if (!trouble) return skipped(notRunHere(name))
  // Doctor is also run before anything has been started.
  return (trouble.code === 'NeverConnected' ? warned : failed)(trouble.message, trouble.fix)
}

function checkEvents({ name, lastEventAt, troubles }: ClusterStatus, now: number): Verdict {
  const trouble = troubles.find(({ code }) => code === 'WatchBroken' || code === 'TriggerQuiet')
  if (trouble) return warned(trouble.message, trouble.fix)
  const fix = `edit a watched object; if nothing arrives, check that the cluster's event source posts to /hooks/${name}/ with its webhookToken`
  if (lastEventAt === undefined) return warned('none has ever arrived, so changes wait for a resync', fix)
  const detail = `the last arrived at ${timestamp(lastEventAt)}`
  return now - lastEventAt > DAY ? warned(detail, fix) : passed(detail)
}

function checkWork({ name, stopped, held, failing, failingKeys, troubles }: ClusterStatus): Verdict {
  if (stopped) return warned(`the cluster is ${stopped}`, `gatehouse resume ${name}`)
  if (held > 0)
    return warned(
      `the removals for ${counted(held, 'object')} are held`,
      `restore the objects, or gatehouse approve ${name}`,
    )
  if (failingKeys > 0)
    return warned(
      firstFew(
        failing.map(({ key, error }) => `${key}: ${error}`),
        2,
      ),
      `gatehouse status ${name}`,
    )
  const job = troubles.find(({ code }) => code === 'JobFailing')
  return job ? warned(job.message, job.fix) : passed('nothing is failing or held')
}

function checkResync({ succeededAt, error, overdue }: ControllerStatus): Verdict {
  const fix = 'check that "gatehouse serve" is running, or that the stack\'s schedule is'
  if (error) return warned(`the last one failed: ${error}`, 'mend the cause, then gatehouse resync --wait')
  if (succeededAt === undefined) return warned('none has run yet', fix)
  const detail = `the last ran at ${timestamp(succeededAt)}`
  return overdue ? warned(detail, fix) : passed(detail)
}

function checkHosts({ name, hosts, failingHosts, outdatedHosts, unverifiedHosts }: ClusterStatus): Verdict {
  const list = `gatehouse hosts --cluster ${name}`
  const [first] = failingHosts
  if (first) {
    const { object, message, fix } = first.cause
    const example = `${first.host}${object ? ` (${object})` : ''}: ${message}`
    return hosts.failing > 1
      ? failed(`${hosts.failing} are failing, such as ${example}`, `${fix}. For the others: ${list} --health failing`)
      : failed(example, fix)
  }
  if (outdatedHosts > 0) return warned(`an earlier version still serves ${counted(outdatedHosts, 'host')}`, list)
  if (unverifiedHosts > 0) return warned(`${counted(unverifiedHosts, 'host')} could not be verified`, list)
  return passed(`${hosts.ready} ready, ${hosts.waiting} being set up`)
}

export const checkStatus = (status: ClusterStatus, now: number): Check[] => [
  ...inCharge(status.controllers).map((own) => ({ controller: own.controller, check: 'resync', ...checkResync(own) })),
  { check: 'events', ...checkEvents(status, now) },
  { check: 'work', ...checkWork(status) },
  { check: 'hosts', ...checkHosts(status) },
]
