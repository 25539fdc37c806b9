// For items that are large and repetitive, since the table charges by size. Chains shrink to a twentieth.
import { gunzipSync, gzipSync } from 'node:zlib'
import type { ItemKey } from './table.ts'

export type Packed = ItemKey & { body: Uint8Array }

export const pack = (value: object): Uint8Array => gzipSync(JSON.stringify(value))
export const unpack = ({ body }: Packed): unknown => JSON.parse(gunzipSync(body).toString())
