import { idOf, type KubeObject, type Reader, type Resource } from '../../../contract/index.ts'
import { allow } from '../../../kube/access.ts'
import { CONFIG_MAP, POD, ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT } from '../../../kube/kinds.ts'
import { objectId, UNDER_OPTIONAL_RIGHTS } from '../../../kube/object-driver.ts'
import type { Secret } from '../../../kube/objects.ts'
import { all } from '../../../support/batches.ts'
import { digest } from '../../../support/hash.ts'
import { MOST_BYTES } from '../children/configuration.ts'
import type { Delivery, Order } from '../children/delivery.ts'
import { childName, type Family } from '../children/family.ts'
import { readinessOf } from '../proxy-schema.ts'
import { filesIn, hashOfFiles, pack, versionFor, versionOf } from './bundle.ts'
import { DIRECTORIES, reloadingRuntime } from './containers.ts'
import { VERSION_ANNOTATION } from './follower.ts'
import { VERSION_FILE } from './loader.ts'
import { departed, isServedByAny, progressOf, type ConfigMap, type Pod } from './reports.ts'

/** The reports of pods that are gone are removed with the next version, or once there are more than this. */
const MOST_DEPARTED = 16

/**
 * Named after what the configuration and the pod must agree on. When that changes the pods are replaced, and the old
 * ones keep their Secret: they would fail their readiness probe if they loaded a configuration with another port.
 */
function secretName({ family, proxy, image, frame }: Order): string {
  const { port, path } = readinessOf(proxy)
  return childName(family.name, `config-${digest([image, port, path, proxy.ipFamily, frame.licence], 10)}`)
}

const bundleIn = (secret: Secret | undefined, key: string): Buffer | undefined =>
  secret?.data?.[key] ? Buffer.from(secret.data[key], 'base64') : undefined

/** The last bundle that a pod has served, for a new pod whose nginx refuses the current one. */
function fallbackFor(current: Buffer, live: Secret | undefined, reports: ConfigMap | undefined): Buffer | undefined {
  const version = versionOf(current) ?? ''
  const replaced = bundleIn(live, 'current')
  const was = versionOf(replaced)
  const fallback = was && was !== version && isServedByAny(was, reports) ? replaced : bundleIn(live, 'fallback')
  const kept = versionOf(fallback)
  if (!fallback || !kept || current.length + fallback.length > MOST_BYTES) return undefined
  // A key that the Gateway no longer uses does not stay in its namespace.
  return filesIn(kept) !== filesIn(version) && isServedByAny(version, reports) ? undefined : fallback
}

/** The Role waits for both objects, so it never opens one that is someone else's. */
function access(family: Family, secret: string, reports: string): Resource[] {
  const { namespace } = family
  const metadata = family.metadata(childName(family.name, 'reload'))
  const rules = [
    allow(['get'], SECRET, { names: [secret] }),
    allow(['watch', 'patch'], CONFIG_MAP, { names: [reports] }),
  ]
  const needs = [objectId(SECRET, namespace, secret), objectId(CONFIG_MAP, namespace, reports)]
  const role = family.child(ROLE, { metadata, rules }, { needs, notes: UNDER_OPTIONAL_RIGHTS })
  const binding = {
    metadata,
    roleRef: { apiGroup: ROLE.group, kind: ROLE.kind, name: metadata.name },
    subjects: [{ kind: SERVICE_ACCOUNT.kind, name: family.name, namespace }],
  }
  const account = objectId(SERVICE_ACCOUNT, namespace, family.name)
  return [role, family.child(ROLE_BINDING, binding, { needs: [idOf(role), account], notes: UNDER_OPTIONAL_RIGHTS })]
}

function reportsObject(family: Family, name: string, version: string, secret: Resource, gone: string[]): Resource {
  const metadata = { ...family.metadata(name), annotations: { ...family.annotations, [VERSION_ANNOTATION]: version } }
  const prune = (live: KubeObject) => {
    const names = gone.filter((pod) => (live as ConfigMap).data?.[pod] !== undefined)
    const patch = { data: Object.fromEntries(names.map((pod) => [pod, null])) }
    return names.length > 0 ? { patch, urgent: names.length > MOST_DEPARTED } : undefined
  }
  return family.child(CONFIG_MAP, { metadata }, { needs: [idOf(secret)], prune })
}

/** The pods fetch each version themselves, and say which they serve. */
export async function byReload(kube: Reader, order: Order): Promise<Delivery> {
  const { family, proxy, site, program, frame } = order
  const { namespace } = family
  const names = { secret: secretName(order), reports: childName(family.name, 'reports') }
  const [live, reports] = await all([
    kube.get<Secret>(SECRET, namespace, names.secret),
    kube.get<ConfigMap>(CONFIG_MAP, namespace, names.reports),
  ])
  // After the reports, so that a pod which has written one is in the list unless it is gone.
  const pods = await kube.list<Pod>(POD, { namespace, labels: family.selector })

  const config = site.render({
    directory: `${DIRECTORIES.WORK}/files/${hashOfFiles(site.files)}`,
    main: [...frame.licence, `worker_shutdown_timeout ${order.workerShutdownTimeout}ms;`],
    http: [...frame.http, `include ${VERSION_FILE};`],
  })
  const content = { config, files: site.files }
  const announced = reports?.metadata.annotations?.[VERSION_ANNOTATION]
  const version = versionFor(content, [versionOf(bundleIn(live, 'current')), announced])
  const current = pack(version, content)
  const data = {
    current: current.toString('base64'),
    fallback: fallbackFor(current, live, reports)?.toString('base64'),
  }
  const secret = family.child(SECRET, { metadata: family.metadata(names.secret), data })
  return {
    needed: [secret, reportsObject(family, names.reports, version, secret, departed(reports, pods))],
    others: access(family, names.secret, names.reports),
    runtime: reloadingRuntime(proxy, program, names.secret, names.reports),
    progress: progressOf(version, reports, pods),
  }
}
