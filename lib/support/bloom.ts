import { crc32 } from 'node:zlib'

const HASHES = 4
/** With this many bytes a member, about one stranger in 400 is taken for one. */
const BYTES_A_MEMBER = 2
const MOST_BYTES = 2048

function bitsOf(member: string, bytes: number): number[] {
  const hash = crc32(member)
  const [start, stride] = [hash & 0xffff, (hash >>> 16) | 1]
  return Array.from({ length: HASHES }, (_, i) => (start + i * stride) % (bytes * 8))
}

/** A Bloom filter, as text of a bounded size. Returns none when it would be too full to tell anything. */
export function bloomFilter(members: string[]): string | undefined {
  if (members.length > 2 * MOST_BYTES) return undefined
  const bytes = Buffer.alloc(Math.min(MOST_BYTES, 2 ** Math.ceil(Math.log2(members.length * BYTES_A_MEMBER))))
  for (const member of members)
    for (const bit of bitsOf(member, bytes.length)) bytes[bit >> 3] = (bytes[bit >> 3] ?? 0) | (1 << (bit & 7))
  return bytes.toString('base64url')
}

/** Returns a test that is true for every member of the filter, and for a few strangers. */
export function membership(filter: string): (candidate: string) => boolean {
  const bytes = Buffer.from(filter, 'base64url')
  return (candidate) => bitsOf(candidate, bytes.length).every((bit) => (bytes[bit >> 3] ?? 0) & (1 << (bit & 7)))
}
