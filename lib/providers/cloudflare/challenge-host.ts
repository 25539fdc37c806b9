import type { Context } from '../../contract/index.ts'
import { SECOND } from '../../support/time.ts'
import type { ChallengeHost, Place } from '../acme/challenge-driver.ts'
import { ignoring } from '../failures.ts'
import type { CloudflareApi } from './api.ts'
import { CloudflareDns, isActive, ZONE_GONE } from './dns.ts'

const COMMENT = 'Answers an ACME challenge. Gatehouse removes it afterwards'
const TTL = 60
/** Cloudflare's code for a record that exists already. Another cluster of the same ACME account has added it. */
const IDENTICAL = '81058'

/** Challenge records in a Cloudflare account, where each value is a record of its own. */
export function cloudflareChallenges(api: CloudflareApi): ChallengeHost {
  const dns = new CloudflareDns(api)

  async function holding(context: Context, { zoneId, at }: Place, value: string) {
    const records = (await dns.recordsAt(context, zoneId, at).catch(ignoring(ZONE_GONE))) ?? []
    return records.filter(({ type, content }) => type === 'TXT' && [value, `"${value}"`].includes(content))
  }

  return {
    title: 'Cloudflare',
    account: api.account,
    propagationDelay: 20 * SECOND,
    async zoneOf(context, name) {
      const zone = await dns.zoneOf(context, name)
      // No one is sent to the name servers of any other, so the authority would not find the record.
      return zone && isActive(zone) ? zone : undefined
    },
    target: (context, { zoneId, at }) => dns.target(context, zoneId, at),
    has: async (context, place, value) => (await holding(context, place, value)).length > 0,
    async add(context, { zoneId, at: name }, content) {
      const record = { type: 'TXT', name, content, ttl: TTL, comment: COMMENT } as const
      await dns.send(context, zoneId, [{ posts: [record] }]).catch(ignoring(IDENTICAL))
    },
    async remove(context, place, value) {
      const deletes = (await holding(context, place, value)).map(({ id }) => ({ id }))
      await dns.send(context, place.zoneId, [{ deletes }])
    },
  }
}
