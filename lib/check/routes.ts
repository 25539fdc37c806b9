// What each object would make of each host, from the chains that `hosts` is made from too.
import { isOfKind, refName, refTo, type Chain, type Problem } from '../contract/index.ts'
import { INGRESS } from '../kube/kinds.ts'
import type { Ingress } from '../kube/objects.ts'
import { ingressRules } from '../routes/ingress.ts'
import { pathName } from '../routes/model.ts'
import { groupBy, unique } from '../support/collections.ts'
import type { Rehearsal } from './rehearse.ts'

export interface Route {
  host: string
  object: string
  controllers: string[]
  paths: string[]
  backends: string[]
  login: boolean
  /** `unknown` when all that stands in its way is an object that is not in the input. */
  outcome: 'served' | 'failing' | 'unknown'
  /** The code of what stands in its way. */
  cause?: string
}

/** A chain has its paths only where hosts can move. */
function pathsOf({ serves, object, host }: Chain): string[] {
  if (serves || !isOfKind(object, INGRESS)) return serves?.paths ?? []
  const rules = ingressRules(object as Ingress).filter(({ hosts }) => hosts.includes(host))
  return rules.flatMap(({ matches }) => matches.map(({ path }) => pathName(path)))
}

export function routesOf(chains: Rehearsal['chains'], certain: Problem[], unknown: Problem[]): Route[] {
  const routed = new Set(
    chains.filter(({ links }) => links.some(({ stage }) => stage === 'route')).map(({ host }) => host),
  )
  const blames = new Set(certain.flatMap(({ code, hosts }) => hosts.map((host) => `${code} ${host}`)))
  const doubts = new Set(unknown.map(({ code }) => code))
  const named = chains
    .filter(({ host, unrouted }) => !unrouted || !routed.has(host))
    .map((chain) => ({ ...chain, name: refName(refTo(chain.object)) }))

  const routes = [...groupBy(named, ({ host, name }) => `${host} ${name}`).values()].map((own): Route => {
    const [{ host, name }] = own as [(typeof own)[number]]
    const links = own.flatMap((chain) => chain.links)
    const causes = [
      ...links.flatMap(({ state, cause }) => ((state === 'failing' || state === 'refused') && cause ? cause.code : [])),
      ...own.flatMap(({ unrouted }) => unrouted?.code ?? []),
    ]
    const sure = causes.find((code) => blames.has(`${code} ${host}`) || !doubts.has(code))
    return {
      ...{ host, object: name, controllers: unique(own.map(({ controller }) => controller)) },
      paths: unique(own.flatMap(pathsOf)),
      backends: unique(links.filter(({ stage }) => stage === 'backend').map((link) => link.name)),
      login: own.some(({ serves }) => serves?.login !== undefined),
      ...(causes.length > 0
        ? { outcome: sure ? 'failing' : 'unknown', cause: sure ?? causes[0] }
        : { outcome: 'served' }),
    }
  })
  return routes.sort((a, b) => a.host.localeCompare(b.host) || a.object.localeCompare(b.object))
}
