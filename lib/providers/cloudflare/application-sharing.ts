// A host can be in only one Access application, so the clusters that want it share that. The holdings say who they are.
import type { Context, Holding } from '../../contract/index.ts'
import { DRAIN_TIME } from './host-driver.ts'
import { tunnelTag } from './ownership.ts'

/** One cluster's view of an application. */
export interface Stake {
  /** `namespace/name` of the CloudflareAccess. */
  login: string
  /** The hosts that the application covers. */
  covered: string[]
  /** Those that the cluster wants in it. */
  wanted: string[]
  /** Those that it has had in it so far. */
  had: string[]
}

export interface Sharing {
  /** The hosts that stay for other clusters alone, which remove them in their turn. */
  theirs: string[]
  /** The hosts that stay for a moment, since requests may still reach a former holder. */
  draining: string[]
  /** The other cluster that decides the name and the rules, if one does. */
  decider?: string
}

/** Whether a cluster of the fleet wants one of the hosts through this tunnel, or has held it so. */
export const isOfFleet = (tunnel: string, holdings: Holding[]): boolean =>
  holdings.some(({ offers, tags }) => [...offers, ...tags].some(({ tag }) => tag === tunnelTag(tunnel)))

const askingFor = (login: string, { offers }: Holding): string[] =>
  offers.filter((offer) => offer.login === login).map(({ key }) => key.cluster)

/** Such a cluster has withdrawn its offer, so its login is not known. */
function isDraining({ former, offers, settledAt }: Holding, context: Context): boolean {
  const isOver = settledAt !== undefined && context.now() >= settledAt + DRAIN_TIME
  const hasLeft = (cluster: string) => !offers.some(({ key }) => key.cluster === cluster)
  return !isOver && former.some(({ cluster }) => cluster !== context.cluster && hasLeft(cluster))
}

/** It goes by the holdings alone, so that every cluster names the same one. A holder without the login is passed over. */
function deciderOf(login: string, holdings: Holding[]): string | undefined {
  const inOrder = holdings.toSorted((a, b) => (a.host < b.host ? -1 : 1))
  const held = inOrder.find((holding) => askingFor(login, holding).some((cluster) => cluster === holding.holder))
  return held?.holder ?? inOrder.flatMap((holding) => askingFor(login, holding))[0]
}

/** `holdings` are those of the covered hosts. */
export function sharingOf({ login, covered, wanted, had }: Stake, holdings: Holding[], context: Context): Sharing {
  const hostsWhere = (test: (holding: Holding) => boolean) => holdings.filter(test).map(({ host }) => host)
  const offered = hostsWhere((holding) => askingFor(login, holding).some((cluster) => cluster !== context.cluster))
  const unwanted = covered.filter((host) => !wanted.includes(host))
  // Another cluster adds a host before it offers it, and never offers one whose DNS it does not manage.
  const theirs = unwanted.filter((host) => offered.includes(host) || (offered.length > 0 && !had.includes(host)))
  const draining = hostsWhere((holding) => isDraining(holding, context))
  const decider = deciderOf(login, holdings)
  return {
    theirs,
    draining: unwanted.filter((host) => draining.includes(host) && !theirs.includes(host)),
    decider: decider === context.cluster ? undefined : decider,
  }
}
