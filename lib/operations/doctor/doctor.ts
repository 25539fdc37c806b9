import { z } from 'zod'
import { referencesIn, unreadable } from '../../config/references.ts'
import { legacyLease, printable, readOnlyContext, type Runtime, type Target } from '../../engine/index.ts'
import { identityOf, IF_UNRELATED } from '../../kube/cluster-info.ts'
import { all, inParallel } from '../../support/batches.ts'
import { counted } from '../../support/text.ts'
import { targetsIn } from '../clusters.ts'
import { Refusal, type OperationContext } from '../context.ts'
import { fleetStatus, type ClusterStatus } from '../inspect/status.ts'
import { checkDefinitions, checkRights } from './check-installation.ts'
import { tryOut } from './check-provider.ts'
import { checkFromAfar, checkStatus } from './check-status.ts'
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

/** What the controller itself has to say. */
async function adviceOf(runtime: Runtime, target: Target, namespace: string): Promise<Check[]> {
  const { kube } = readOnlyContext(runtime, target)
  const advice = await target.module
    .advise?.(kube, { cluster: target.cluster, namespace, secrets: runtime.secrets })
    .catch((error: unknown) => [{ check: 'advice', detail: printable(runtime, error), fix: 'mend the rights first' }])
  return (advice ?? []).map(({ check, detail, fix }) => ({ check, ...(fix ? warned(detail, fix) : passed(detail)) }))
}

async function checkController(runtime: Runtime, target: Target, namespace: string): Promise<Check[]> {
  const fix = 'mend the rights first'
  const [definitions, legacy, { credentials, plan }, advice] = await all([
    orFailed(runtime, checkDefinitions(target, namespace), fix),
    orFailed(runtime, checkLegacyController(runtime, target), fix),
    tryOut(runtime, target),
    adviceOf(runtime, target, namespace),
  ])
  return [
    { check: 'CRDs', ...definitions },
    ...(credentials ? [{ check: 'credentials', ...credentials }] : []),
    { check: 'old controller', ...legacy },
    { check: 'plan', ...plan },
    ...advice,
  ].map((check) => ({ controller: target.name, ...check }))
}

async function checkLive({ config, runtime }: OperationContext, status: ClusterStatus): Promise<Check[]> {
  const { name } = status
  const [first, ...rest] = targetsIn(runtime, name)
  const namespace = config.clusters[name]?.namespace
  if (!first || !namespace) return [{ check: 'cluster', ...checkFromAfar(status) }]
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
  const checks = [...(await checkLive(context, status)), ...checkStatus(status, context.runtime.clock.now())]
  return checks.map((check) => ({ cluster: status.name, ...check }))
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
