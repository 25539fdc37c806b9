// Serves the TXT and CNAME records of simulated zones, over UDP and TCP. It never asks another server.
import packet, { type Answer, type Packet } from 'dns-packet'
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

const NO_SUCH_NAME = 3

/** Like a resolver, it follows CNAMEs itself. */
function answersTo(name: string, type: string, records: ServedRecord[]): ServedRecord[] {
  const here = records.filter((record) => record.name === name)
  const alias = here.find((record) => record.type === 'CNAME')
  if (!alias) return here.filter((record) => type === 'TXT' && record.type === type)
  const others = records.filter((record) => record !== alias)
  return type === 'CNAME' ? [alias] : [alias, ...answersTo(canonicalHost(alias.content), type, others)]
}

const asAnswer = ({ type, name, content }: ServedRecord): Answer =>
  type === 'TXT' ? { type, name, data: content.replace(/^"(.*)"$/, '$1') } : { type: 'CNAME', name, data: content }

async function replyTo(query: Buffer, source: Records): Promise<Packet> {
  const [{ id, questions = [] }, records] = [packet.decode(query), await source()]
  const [name, type] = [canonicalHost(questions[0]?.name ?? ''), questions[0]?.type ?? '']
  const code = records.some((record) => record.name === name) ? 0 : NO_SUCH_NAME
  const flags = packet.AUTHORITATIVE_ANSWER | packet.RECURSION_DESIRED | packet.RECURSION_AVAILABLE | code
  return { type: 'response', id, flags, questions, answers: answersTo(name, type, records).map(asAnswer) }
}

/** `source` is asked at every query. One that cannot be answered is dropped. */
export async function startDnsServer(source: Records): Promise<DnsServer> {
  const port = await freePort()
  const udp = createSocket('udp4', (query, client) => {
    replyTo(query, source)
      .then((reply) => udp.send(packet.encode(reply), client.port, client.address))
      .catch(() => undefined)
  })
  const tcp = createServer((socket) => {
    let received = Buffer.alloc(0)
    socket.on('error', () => undefined)
    socket.on('data', (chunk) => {
      received = Buffer.concat([received, chunk])
      if (received.length < 2 || received.length < 2 + received.readUInt16BE(0)) return
      replyTo(received.subarray(2), source)
        .then((reply) => socket.end(packet.streamEncode(reply)))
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
