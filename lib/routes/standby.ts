// What the owner of an Ingress or a route is told when other clusters want its hosts too.
import type { KubeEvent, KubeObject, Problem, ResourceRecord, Step } from '../contract/index.ts'
import { groupBy } from '../support/collections.ts'
import { normal } from '../support/conditions.ts'
import { routeProblem } from './problems.ts'

/** Given the DNS records of its hosts. */
export function standbyProblems(object: KubeObject, records: (ResourceRecord | undefined)[]): Problem[] {
  return [...groupBy(records, (record) => record?.standbyFor)].flatMap(([holder, own]) => {
    if (!holder) return []
    const hosts = own.flatMap((record) => record?.name ?? [])
    const message = `The cluster ${holder} holds ${hosts.join(', ')}. This one stands by, with its route in place, and "gatehouse hosts" tells whether it is ready`
    return routeProblem('Standby', object, message, { hosts })
  })
}

/** Returns the Events for those of an object's hosts that came from another cluster in this pass. */
export function arrivalsIn(steps: Step[]): (hosts: string[]) => KubeEvent[] {
  const moved = new Map(steps.filter(({ action, error }) => action === 'move' && !error).map((it) => [it.name, it.why]))
  return (hosts) =>
    [...groupBy(hosts, (host) => moved.get(host))].flatMap(([why, own]) =>
      why ? normal('HostMoved', `This cluster now holds ${own.join(', ')}: ${why}`) : [],
    )
}
