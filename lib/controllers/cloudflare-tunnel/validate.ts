import { isOfKind, type KubeObject, type Problem } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import {
  ACCESS_IS_OFF,
  accessMissing,
  CLOUDFLARE_ACCESS,
  demandOf,
  type CloudflareAccess,
} from '../../routes/access.ts'
import { namesClass } from '../../routes/ingress.ts'
import { groupBy } from '../../support/collections.ts'
import { parseAccess } from './access/applications.ts'
import { winners } from './hosts.ts'
import type { Settings } from './settings.ts'
import { parseIngress } from './source.ts'

function validateIngress(object: KubeObject, settings: Settings): Problem[] {
  if (!isOfKind(object, INGRESS) || !namesClass(object as Ingress, settings)) return []
  const source = parseIngress(object as Ingress)
  for (const claims of groupBy(source.claims, ({ host }) => host).values()) winners(claims)
  return demandOf(object) && !settings.access
    ? [accessMissing(object, source.hosts, ACCESS_IS_OFF), ...source.problems]
    : source.problems
}

export function validate(object: KubeObject, settings: Settings): Problem[] {
  return isOfKind(object, CLOUDFLARE_ACCESS)
    ? parseAccess(object as CloudflareAccess).problems
    : validateIngress(object, settings)
}
