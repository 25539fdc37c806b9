import { createReadStream } from 'node:fs'
import { buffer } from 'node:stream/consumers'
import { decodeText } from '../support/text.ts'

const LARGEST_FILE = 1024 * 1024

/** Reads text in any usual encoding, and never more than the limit, even from a pipe or a device. */
export async function readTextFile(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: LARGEST_FILE }))
  if (bytes.length > LARGEST_FILE) throw new Error('it is larger than 1 MiB')
  return decodeText(bytes)
}
