import { z } from 'zod'
import { referencesIn, unreadable } from '../../config/references.ts'
import { legacyLease, printable, type Runtime, type Target } from '../../engine/index.ts'
import { identityOf, IF_UNRELATED } from '../../kube/cluster-info.ts'
import { all, inParallel } from '../../support/batches.ts'
import { counted } from '../../support/text.ts'
import { DAY, timestamp } from '../../support/time.ts'
import { inCharge, notRunHere, targetsIn } from '../clusters.ts'
import { Refusal, type OperationContext } from '../context.ts'
import { fleetStatus, isOverdue, type ClusterStatus, type ControllerStatus } from '../inspect/status.ts'
import { checkDefinitions, checkRights } from './check-installation.ts'
import { tryOut } from './check-provider.ts'
import { checkShape, failed, firstFew, passed, skipped, warned, type Check, type Verdict } from './checks.ts'

export const doctorShape = z.object({ healthy: z.boolean().describe('No check failed'), checks: z.array(checkShape) })

const orFailed = (runtime: Runtime, checking: Promise<Verdict>, fix: string): Promise<Verdict> =>
  checking.catch((error: unknown) => failed(printable(runtime, error), fix))

/** Inbound tokens are left to the process that receives them, which may be the only one allowed to read them. */
async function checkSecrets({ config, runtime }: OperationContext, clusters: string[]): Promise<Verdict> {
  const own = Object.fromEntries(Object.entries(config.clusters).filter(([name]) => clusters.includes(name)))
  const references = referencesIn({ clusters: own }).filter(({ path }) => !/\.webhookToken\.\d+$/.test(path))
  const problems = await unreadable(references, runtime.secrets)
  if (problems.length > 0) return failed(firstFew(problems), 'set the secret, or correct its reference')
  return passed(`valid, with ${counted(references.length, 'secret')} read by reference`)
}

async function checkReach({ api }: Target, { name, identity }: ClusterStatus): Promise<Verdict> {
  const live = await identityOf(api)
  if (live === (identity ?? live)) return passed(`answers, and kube-system has the UID ${live}`)
  const fix = `correct clusters.${name} if it points at the wrong cluster; if it was rebuilt, gatehouse rebind ${name}`
  return failed(`another cluster answers: kube-system has the UID ${live}, not ${identity ?? ''}`, fix)
}

function checkEvents({ clock }: Runtime, { name, lastEventAt }: ClusterStatus): Verdict {
  const fix = `edit a watched object; if nothing arrives, check that the cluster's event source posts to /hooks/${name}/ with its webhookToken`
  if (lastEventAt === undefined) return warned('none has ever arrived, so changes wait for a resync', fix)
  const detail = `the last arrived at ${timestamp(lastEventAt)}`
  return clock.now() - lastEventAt > DAY ? warned(detail, fix) : passed(detail)
}

function checkWork({ name, stopped, held, failing, failingKeys }: ClusterStatus): Verdict {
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
  return passed('nothing is failing or held')
}

function checkResync(context: OperationContext, { succeededAt, error }: ControllerStatus): Verdict {
  const fix = 'check that "gatehouse serve" is running, or that the stack\'s schedule is'
  if (error) return warned(`the last one failed: ${error}`, 'mend the cause, then gatehouse resync --wait')
  if (succeededAt === undefined) return warned('none has run yet', fix)
  const detail = `the last ran at ${timestamp(succeededAt)}`
  return isOverdue(context, succeededAt) ? warned(detail, fix) : passed(detail)
}

async function checkLegacyController(runtime: Runtime, target: Target): Promise<Verdict> {
  const lease = await legacyLease(runtime, target)
  if (!lease) return passed('no leader Lease of it is being renewed')
  // A controller that only observes is meant to run beside the legacy controller.
  const verdict = target.mode === 'observe' ? warned : failed
  return verdict(
    `it still renews the Lease ${lease}, so nothing is changed`,
    `run gatehouse import, then scale the old controller to zero; ${IF_UNRELATED}`,
  )
}

async function checkController(runtime: Runtime, target: Target, namespace: string): Promise<Check[]> {
  const fix = 'mend the rights first'
  const [definitions, legacy, { credentials, plan }] = await all([
    orFailed(runtime, checkDefinitions(target, namespace), fix),
    orFailed(runtime, checkLegacyController(runtime, target), fix),
    tryOut(runtime, target),
  ])
  return [
    { check: 'CRDs', ...definitions },
    ...(credentials ? [{ check: 'credentials', ...credentials }] : []),
    { check: 'old controller', ...legacy },
    { check: 'plan', ...plan },
  ].map((check) => ({ controller: target.name, ...check }))
}

async function checkLive({ config, runtime }: OperationContext, status: ClusterStatus): Promise<Check[]> {
  const { name } = status
  const [first, ...rest] = targetsIn(runtime, name)
  const namespace = config.clusters[name]?.namespace
  if (!first || !namespace) return [{ check: 'cluster', ...skipped(notRunHere(name)) }]
  const fix = `check the address and credential in clusters.${name}, and that "gatehouse manifests" was applied there`
  const reach = await orFailed(runtime, checkReach(first, status), fix)
  if (reach.result === 'failed')
    return [
      { check: 'cluster', ...reach },
      { check: 'RBAC, CRDs, credentials', ...skipped('they need the cluster') },
    ]
  const [rights, controllers] = await all([
    orFailed(runtime, checkRights([first, ...rest], namespace), fix),
    inParallel([first, ...rest], (target) => checkController(runtime, target, namespace)),
  ])
  return [{ check: 'cluster', ...reach }, { check: 'RBAC', ...rights }, ...controllers.flat()]
}

async function checkCluster(context: OperationContext, status: ClusterStatus): Promise<Check[]> {
  const resyncs = inCharge(status.controllers).map((own) => ({
    controller: own.controller,
    check: 'resync',
    ...checkResync(context, own),
  }))
  return [
    ...(await checkLive(context, status)),
    ...resyncs,
    { check: 'events', ...checkEvents(context.runtime, status) },
    { check: 'work', ...checkWork(status) },
  ].map((check) => ({ cluster: status.name, ...check }))
}

/** Checks everything that reconciling rests on, and writes nothing. */
export async function doctor(
  context: OperationContext,
  only: string | undefined,
): Promise<z.output<typeof doctorShape>> {
  const { config, runtime } = context
  const here = Object.keys(config.clusters).filter(
    (name) => (only ?? name) === name && targetsIn(runtime, name).length > 0,
  )
  const checks: Check[] = [{ check: 'configuration', ...(await checkSecrets(context, here)) }]
  const fleet = await fleetStatus(context, only).catch((error: unknown) => {
    if (error instanceof Refusal) throw error
    checks.push({
      check: 'table',
      ...failed(printable(runtime, error), 'check state.table and its region, and the AWS credentials in use'),
    })
  })
  if (fleet) {
    checks.push({ check: 'table', ...passed(`${config.state.table ?? 'the embedded store'} answers`) })
    checks.push(...(await inParallel(fleet, (status) => checkCluster(context, status))).flat())
  }
  return { healthy: checks.every(({ result }) => result !== 'failed'), checks }
}
