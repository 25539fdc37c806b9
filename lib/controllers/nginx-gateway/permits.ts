import type { KubeObject, Problem, Records, Resource } from '../../contract/index.ts'
import { permit, permitsIn } from '../../kube/permits.ts'
import { unique } from '../../support/collections.ts'
import { canonicalRepository, isAllowedRepository } from '../../support/images.ts'
import type { Children } from './children/index.ts'
import { imageOf } from './children/pod.ts'
import { imageRefusal, trustIn, type Allowed } from './guard.ts'
import type { Parameters } from './parameters.ts'
import { gatewayProblem } from './problems.ts'
import { workloadOf } from './proxy-schema.ts'
import type { Settings } from './settings.ts'

const IMAGE = 'image='
const TRUST = 'trust='

/** The settings, and whatever the Gateway was using when they last allowed it. */
export function withPermits(settings: Settings, records: Records): Allowed {
  const uses = permitsIn(records).map(({ use }) => use)
  const after = (prefix: string) => uses.filter((use) => use.startsWith(prefix)).map((use) => use.slice(prefix.length))
  return { ...settings, imageRepositories: [...settings.imageRepositories, ...after(IMAGE)], trusted: after(TRUST) }
}

/** What the Gateway's own NginxProxy uses of the guarded fields, and why the settings refuse it if they do. */
function usesOf(namespace: string, { ofClass, granted }: Parameters, { repositories }: Children, settings: Settings) {
  const { container, patches } = workloadOf(granted)
  const vetted = [imageOf(ofClass, settings).repository]
  const images = [container?.image?.repository ?? [], patches ? repositories : []]
    .flat()
    .filter((repository) => !isAllowedRepository(repository, vetted))
  const trust = trustIn(granted)
  const distrust = settings.trustedNamespaces.includes(namespace)
    ? undefined
    : `${namespace} is not listed in the setting nginxGateway.trustedNamespaces`
  return [
    ...unique(images.map(canonicalRepository)).map((repository) => ({
      use: IMAGE + repository,
      refusal: imageRefusal(repository, vetted, settings),
    })),
    ...(trust ? [{ use: TRUST + trust, refusal: distrust }] : []),
  ]
}

/** A permit for each use that the settings allow, and a Problem for each that only an old permit does. */
export function permitsFor(
  gateway: KubeObject,
  parameters: Parameters,
  children: Children,
  settings: Settings,
): { permits: Resource[]; lapsed: Problem[] } {
  const uses = usesOf(gateway.metadata.namespace ?? '', parameters, children, settings)
  const lapse = (refusal: string) => {
    const message = `The Gateway's NginxProxy still applies in full, although ${refusal}. That ends when an operator approves the edit of the settings`
    return gatewayProblem('WithdrawalHeld', gateway, message)
  }
  return {
    permits: uses.filter(({ refusal }) => !refusal).map(({ use }) => permit(gateway, use)),
    lapsed: uses.flatMap(({ refusal }) => (refusal ? [lapse(refusal)] : [])),
  }
}
