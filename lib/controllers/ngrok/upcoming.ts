import { idOf, placeOf, type Action, type Place, type Resource, type Step, type View } from '../../contract/index.ts'
import { RESERVATION } from '../../providers/ngrok/reservation-driver.ts'
import { later, removalsOf, writesOf } from '../../support/upcoming.ts'
import { willMake } from './domain-object-driver.ts'
import type { EndpointDomain } from './endpoint-domain.ts'
import { recordsOf, type Setup } from './endpoint.ts'
import { DOMAIN } from './kinds.ts'
import { keyFor } from './routing.ts'

/** What the Domain's own key will do, once the Domain is there. */
async function reserving(view: View, { api, softDeleteGrace }: Setup, at: Place, host: string): Promise<Action> {
  const matches = ({ domain }: { domain: string }) => domain === host
  const [live] = await api.domains.search(view.context, { matches, narrow: ['domain', host], single: true })
  if (!live) return 'create'
  const record = (await view.otherRecords()).find(
    ({ key, type, name }) => key.name === keyFor(DOMAIN, at) && type === RESERVATION && name === host,
  )
  if (record?.removal !== 'soft' || record.origin !== 'created') return 'adopt'
  return record.state === 'soft-deleted' || softDeleteGrace > 0 ? 'revive' : 'create'
}

/** A Domain that an endpoint has yet to make is no key yet, so a plan would miss its reservation. */
export async function domainSteps(view: View, domain: EndpointDomain, setup: Setup): Promise<Step[]> {
  const { context } = view
  const { ref, origin, due, resources } = domain
  // A plan has the listing anyway. A pass has no use for the answer, and few calls to spare.
  if (!context.sweeping || !ref || !origin || !due || resources.length === 0) return []
  if (!(await willMake(context, placeOf(ref)))) return []
  const reservation = { type: RESERVATION, name: origin.host, owner: { kind: DOMAIN.kind, ...ref } }
  return [
    ...(due === 'terminating'
      ? resources.map((it) => later('create', it, 'once the Domain that is being deleted has gone'))
      : []),
    later(await reserving(view, setup, ref, origin.host), reservation, `once the Domain ${ref.name} exists`),
  ]
}

/** The removal of what an endpoint has on record, of these types, and will not need in the end. */
export function leftBehind({ records }: View, types: string[], final: Pick<Resource, 'type' | 'name'>[]): Step[] {
  const own = recordsOf(records, types)
  const neededByHeld = own.flatMap(({ deselected, needs = [] }) => (deselected ? needs : []))
  const staying = new Set([...final.map(idOf), ...neededByHeld])
  const going = own.filter((record) => !staying.has(idOf(record)))
  return removalsOf(going, 0, 'once the new version of its endpoint serves')
}

export const onceReserved = ({ records }: View, resources: Resource[]): Step[] =>
  writesOf(resources, records, 'once ngrok has been asked for its domain')
