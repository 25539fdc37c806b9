import { z } from 'zod'
import type { Clock } from '../../../../lib/contract/index.ts'
import { timestamp } from '../../../../lib/support/time.ts'
import { newId, NgrokError, parsed } from './errors.ts'

const changes = z.strictObject({
  description: z.string().max(255).optional(),
  metadata: z.string().max(4096).optional(),
})
const region = z.enum(['us', 'eu', 'ap', 'au', 'jp', 'in', 'sa']).default('us')

export interface Address extends z.output<typeof changes> {
  id: string
  addr: string
  region: string
  created_at: string
}

/** An account's reserved TCP addresses, newest first. ngrok chooses each, so every request makes another. */
export class Addresses {
  items: Address[] = []
  quota = Infinity
  #nextPort = 20002

  constructor(private readonly clock: Clock) {}

  covers(url: string): boolean {
    return this.items.some(({ addr }) => url === `tcp://${addr}`)
  }

  create(body: unknown): Address {
    const fields = parsed(changes.extend({ region }), body)
    if (this.items.length >= this.quota) throw new NgrokError(508, `This account may reserve ${this.quota} addresses`)
    const addr = `5.tcp.ngrok.io:${this.#nextPort++}`
    const address = { ...fields, id: newId('ra'), addr, created_at: timestamp(this.clock.now()) }
    this.items.unshift(address)
    return address
  }

  update(address: Address, body: unknown): Address {
    return Object.assign(address, parsed(changes, body))
  }

  delete(address: Address): void {
    this.items = this.items.filter((item) => item !== address)
  }
}
