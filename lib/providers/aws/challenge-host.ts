import { Failure, type Context } from '../../contract/index.ts'
import { canonicalHost } from '../../support/names.ts'
import { MINUTE } from '../../support/time.ts'
import type { ChallengeHost, Place } from '../acme/challenge-driver.ts'
import { ignoring } from '../failures.ts'
import { REFUSED_CHANGE, type Change, type RecordSet, type Route53Dns } from './route53.ts'

const TTL = 60

const quoted = (value: string): string => `"${value}"`
const valuesIn = (set: RecordSet | undefined): string[] => set?.ResourceRecords?.map(({ Value }) => Value) ?? []

/** Someone has changed the record set since it was read. The next attempt starts from what they left. */
function asRace(error: unknown): never {
  if (!(error instanceof Failure) || error.reason !== REFUSED_CHANGE) throw error
  throw new Failure('retry', error.message, { reason: error.reason })
}

/** Challenge records in Route 53, where all the values at a name are one record set. */
export function route53Challenges(dns: Route53Dns): ChallengeHost {
  const textAt = (context: Context, { zoneId, at }: Place) => dns.recordSet(context, zoneId, at, 'TXT')

  /** A delete must match the set exactly, so unlike an upsert this cannot erase a value that another has just added. */
  async function edit(context: Context, place: Place, change: (values: string[]) => string[]): Promise<void> {
    const live = await textAt(context, place)
    const step = (Action: Change['Action'], values: string[]): Change[] => {
      const ResourceRecords = values.map((Value) => ({ Value }))
      const ResourceRecordSet = { Name: `${place.at}.`, Type: 'TXT', TTL: live?.TTL ?? TTL, ResourceRecords } as const
      return values.length > 0 ? [{ Action, ResourceRecordSet }] : []
    }
    const [before, after] = [valuesIn(live), change(valuesIn(live))]
    if (before.length === after.length) return
    await dns.change(context, place.zoneId, [...step('DELETE', before), ...step('CREATE', after)]).catch(asRace)
  }

  const without = (value: string, values: string[]) => values.filter((other) => other !== quoted(value))

  return {
    title: 'Route 53',
    account: dns.account,
    propagationDelay: MINUTE,
    zoneOf: (context, name) => dns.zoneOf(context, name),
    async target(context, { zoneId, at }) {
      const [target] = valuesIn(await dns.recordSet(context, zoneId, at, 'CNAME'))
      return target && canonicalHost(target)
    },
    has: async (context, place, value) =>
      valuesIn(await textAt(context, place).catch(ignoring('NoSuchHostedZone'))).includes(quoted(value)),
    add: (context, place, value) => edit(context, place, (values) => [...without(value, values), quoted(value)]),
    remove: (context, place, value) => edit(context, place, (values) => without(value, values)),
  }
}
