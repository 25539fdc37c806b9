// Serves the TXT and CNAME records of simulated zones, over UDP and TCP. It never asks another server.
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { canonicalHost } from '../../lib/support/names.ts'
import { freePort } from './processes.ts'

export interface ServedRecord {
  type: string
  name: string
  content: string
}

export interface DnsServer {
  /** `127.0.0.1:<port>` */
  address: string
  close(): Promise<void>
}

type Records = () => ServedRecord[] | Promise<ServedRecord[]>

const HEADER_SIZE = 12
const [CNAME, TXT, INTERNET] = [5, 16, 1]
/** A response with authority, to a query that asked for recursion and may have it. */
const ANSWERED = 0x8580
const NO_SUCH_NAME = 3

const words = (...values: number[]): Buffer => Buffer.from(values.flatMap((value) => [value >> 8, value & 0xff]))
const counted = (text: string): Buffer => Buffer.concat([Buffer.from([text.length]), Buffer.from(text)])
const encoded = (name: string): Buffer => Buffer.concat([...canonicalHost(name).split('.'), ''].map(counted))

function questionIn(query: Buffer): { name: string; type: number; end: number } {
  const labels: string[] = []
  let at = HEADER_SIZE
  for (let length = query.readUInt8(at); length > 0; length = query.readUInt8(at)) {
    labels.push(query.toString('latin1', at + 1, at + 1 + length))
    at += 1 + length
  }
  return { name: labels.join('.').toLowerCase(), type: query.readUInt16BE(at + 1), end: at + 5 }
}

/** Like a resolver, it follows CNAMEs itself. */
function answersTo(name: string, type: number, records: ServedRecord[]): ServedRecord[] {
  const here = records.filter((record) => record.name === name)
  const alias = here.find((record) => record.type === 'CNAME')
  if (!alias) return here.filter((record) => type === TXT && record.type === 'TXT')
  const others = records.filter((record) => record !== alias)
  return type === CNAME ? [alias] : [alias, ...answersTo(canonicalHost(alias.content), type, others)]
}

function onTheWire({ type, name, content }: ServedRecord): Buffer {
  const data = type === 'TXT' ? counted(content.replace(/^"(.*)"$/, '$1')) : encoded(content)
  return Buffer.concat([encoded(name), words(type === 'TXT' ? TXT : CNAME, INTERNET, 0, 0, data.length), data])
}

async function replyTo(query: Buffer, source: Records): Promise<Buffer> {
  const [{ name, type, end }, records] = [questionIn(query), await source()]
  const answers = answersTo(name, type, records)
  const flags = ANSWERED | (records.some((record) => record.name === name) ? 0 : NO_SUCH_NAME)
  const header = words(query.readUInt16BE(0), flags, 1, answers.length, 0, 0)
  return Buffer.concat([header, query.subarray(HEADER_SIZE, end), ...answers.map(onTheWire)])
}

/** `source` is asked at every query. One that cannot be answered is dropped. */
export async function startDnsServer(source: Records): Promise<DnsServer> {
  const port = await freePort()
  const udp = createSocket('udp4', (query, client) => {
    replyTo(query, source)
      .then((reply) => udp.send(reply, client.port, client.address))
      .catch(() => undefined)
  })
  const tcp = createServer((socket) => {
    let received = Buffer.alloc(0)
    socket.on('error', () => undefined)
    socket.on('data', (chunk) => {
      received = Buffer.concat([received, chunk])
      if (received.length < 2 || received.length < 2 + received.readUInt16BE(0)) return
      replyTo(received.subarray(2), source)
        .then((reply) => socket.end(Buffer.concat([words(reply.length), reply])))
        .catch(() => socket.destroy())
    })
  })
  await Promise.all([once(udp.bind(port, '127.0.0.1'), 'listening'), once(tcp.listen(port, '127.0.0.1'), 'listening')])
  return {
    address: `127.0.0.1:${port}`,
    async close() {
      await Promise.all([once(udp.close(), 'close'), once(tcp.close(), 'close')])
    },
  }
}
