// For a plan: what will be published once the Gateway's own controller has accepted a route and made the Service.
import { idOf, KEEP, type Resource, type Step, type View } from '../../contract/index.ts'
import type { Service } from '../../kube/objects.ts'
import type { CloudflareAccess } from '../../routes/access.ts'
import { writesOf } from '../../support/upcoming.ts'
import { routeSources, type Exposed } from './gateways.ts'
import type { Publishing } from './hosts.ts'
import { publicationOf } from './publication.ts'
import type { Settings } from './settings.ts'

export interface Present extends Pick<Publishing, 'tunnel'> {
  gateways: Exposed[]
  accesses: CloudflareAccess[]
  /** What this pass makes, or has named already. */
  named: Pick<Resource, 'type' | 'name'>[]
}

/** Only the steps' names are used, so it does not matter what the Service will be called. */
const asServed = ({ gateway, service = gateway as Service, hosts = [] }: Exposed): Exposed => ({
  ...{ gateway, service },
  hosts: hosts.map((host) => ({ ...host, accepted: !host.refused })),
})

const isAwaited = ({ service, hosts = [] }: Exposed): boolean =>
  hosts.some(({ accepted, refused }) => !refused && !(accepted && service))

export function onceServed(view: View, settings: Settings, { gateways, accesses, tunnel, named }: Present): Step[] {
  const awaited = gateways.filter(isAwaited)
  if (awaited.length === 0) return []
  const { records } = view
  const why = 'once the Gateway serves the route'
  const sources = routeSources(awaited.map(asServed), [], records, settings)
  const { applicationResources, resources, upcoming } = publicationOf(view, settings, { sources, accesses, tunnel })
  const written = [...applicationResources, ...resources].filter(({ spec }) => spec !== KEEP)
  const known = new Set(named.map(idOf))
  return [...writesOf(written, records, why), ...upcoming]
    .filter((step) => step.action === 'create' && !known.has(idOf(step)))
    .map((step) => ({ ...step, why }))
}
