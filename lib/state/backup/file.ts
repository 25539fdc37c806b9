// A backup is lines of JSON: a header, each item as DynamoDB spells it, and a checksum of all the lines before.
import type { AttributeValue } from '@aws-sdk/client-dynamodb'
import { createHash } from 'node:crypto'
import { z } from 'zod'
import { jsonOrNothing } from '../../support/json.ts'
import { decode, encode, FORMAT, type ItemKey } from '../table.ts'

export interface Backup {
  takenAt: string
  items: ItemKey[]
}

const MARK = 'gatehouse backup'

const headerShape = z.object({ is: z.literal(MARK), format: z.number(), takenAt: z.string() })
const endShape = z.object({ sha256: z.string() })

const parsed = <T>(shape: z.ZodType<T>, line = ''): T | undefined => shape.safeParse(jsonOrNothing(line)).data

function inBase64(this: AttributeValue, key: string, value: unknown): unknown {
  return key === 'B' && this.B instanceof Uint8Array ? Buffer.from(this.B).toString('base64') : value
}

const fromBase64 = (key: string, value: unknown): unknown =>
  key === 'B' && typeof value === 'string' ? Buffer.from(value, 'base64') : value

export async function* backupLines(items: AsyncIterable<ItemKey>, takenAt: Date): AsyncGenerator<string> {
  const hash = createHash('sha256')
  const summed = (line: string) => (hash.update(line), `${line}\n`)
  yield summed(JSON.stringify({ is: MARK, format: FORMAT, takenAt }))
  for await (const item of items) yield summed(JSON.stringify(encode(item), inBase64))
  yield `${JSON.stringify({ sha256: hash.digest('hex') })}\n`
}

/** Returns nothing of a backup that is not whole. */
export async function readBackup(input: AsyncIterable<string>): Promise<Backup> {
  const lines: string[] = []
  let header: z.output<typeof headerShape> | undefined
  for await (const line of input) {
    if (line.trim()) lines.push(line.trim())
    header ??= parsed(headerShape, lines[0])
    if (!header && lines.length > 0) break
  }
  if (!header) throw new Error(lines.length > 0 ? 'it is not a backup of Gatehouse' : 'it is empty')
  if (header.format > FORMAT)
    throw new Error(`it has format ${header.format}, and this Gatehouse reads up to ${FORMAT}: upgrade it`)

  const end = parsed(endShape, lines.pop())
  if (!end) throw new Error('it is cut off: its last line is not the checksum')
  const hash = createHash('sha256')
  for (const line of lines) hash.update(line)
  if (hash.digest('hex') !== end.sha256) throw new Error('it is damaged: it does not match its checksum')
  const itemIn = (line: string) => decode(JSON.parse(line, fromBase64) as Record<string, AttributeValue>) as ItemKey
  return { takenAt: header.takenAt, items: lines.slice(1).map(itemIn) }
}
