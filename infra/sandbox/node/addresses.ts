import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { createServer, type Server } from 'node:net'

/** Whoever listens on this port of a block's first address has the block. */
const LOCK_PORT = 9999
const POOL_SIZE = 1 << 14

/**
 * One cluster's share of loopback, 127.N.0.0/16, which no other cluster on this machine has. The API server refuses
 * loopback addresses for pods, so those are in 10.N.0.0/16, and listen on the same address in 127/8.
 */
export class AddressBlock {
  readonly #given = { pods: 1, balancers: 1 }

  private constructor(
    private readonly octet: number,
    private readonly lock: Server,
  ) {}

  static async claim(): Promise<AddressBlock> {
    const octet = randomInt(128, 240)
    const lock = createServer((connection) => connection.destroy())
    try {
      await once(lock.listen(LOCK_PORT, `127.${octet}.0.1`), 'listening')
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return AddressBlock.claim()
      throw error
    }
    return new AddressBlock(octet, lock)
  }

  get serviceRange(): string {
    return `127.${this.octet}.128.0/17`
  }

  nextPod(): string {
    return this.#address(10, this.#next('pods'))
  }

  nextBalancer(): string {
    return this.#address(127, POOL_SIZE + this.#next('balancers'))
  }

  release(): void {
    this.lock.close()
  }

  /** No address is given twice, so a stale endpoint never reaches another pod. */
  #next(pool: 'pods' | 'balancers'): number {
    if (++this.#given[pool] >= POOL_SIZE) throw new Error(`There are no addresses left for ${pool}`)
    return this.#given[pool]
  }

  #address(network: number, host: number): string {
    return [network, this.octet, host >> 8, host & 0xff].join('.')
  }
}
