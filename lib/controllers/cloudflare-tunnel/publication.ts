import type { Resource, View } from '../../contract/index.ts'
import type { CloudflareAccess } from '../../routes/access.ts'
import { applicationsFor, type Application } from './access/applications.ts'
import { guarded, type Guarded } from './access/guards.ts'
import { publishHosts, type Publishing } from './hosts.ts'
import type { Settings } from './settings.ts'
import type { Source } from './source.ts'

interface Inputs extends Pick<Publishing, 'tunnel' | 'frozen'> {
  sources: Source[]
  accesses: CloudflareAccess[]
}

interface Publication extends Guarded {
  applications: Application[]
  applicationResources: Resource[]
}

/** The route and DNS pair of each host, behind its Access application where it needs a login. */
export function publicationOf(
  view: View,
  settings: Settings,
  { sources, accesses, tunnel, frozen }: Inputs,
): Publication {
  const { records } = view
  // This comes first, since it leaves each source only the claims that it has won.
  const hosts = publishHosts(sources, { records, confineHosts: settings.confineHosts, tunnel, frozen })
  const applications = applicationsFor(accesses, sources, view, settings)
  return {
    ...guarded(hosts, { sources, applications, records, tunnel, isOn: !!settings.access }),
    applications,
    applicationResources: applications.flatMap(({ resource }) => resource ?? []),
  }
}
