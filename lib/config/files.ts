import { createReadStream } from 'node:fs'
import { decodeText } from '../support/text.ts'

const LARGEST_FILE = 1024 * 1024

/** Reads text in any usual encoding, and never more than the limit, even from a pipe or a device. */
export async function readTextFile(path: string): Promise<string> {
  const chunks: Buffer[] = []
  for await (const chunk of createReadStream(path, { end: LARGEST_FILE })) chunks.push(chunk as Buffer)
  const bytes = Buffer.concat(chunks)
  if (bytes.length > LARGEST_FILE) throw new Error('it is larger than 1 MiB')
  return decodeText(bytes)
}
