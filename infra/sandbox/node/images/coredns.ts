import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { named, type Image } from './image.ts'

const HEADER_SIZE = 12
const FLAGS_AT = 2
const IS_RESPONSE = 0x80

/** Answers every query with no records. The suite's CoreDNS would forward queries to public resolvers. */
export const coreDns: Image = {
  runs: named('coredns'),
  async start({ address }) {
    const server = createSocket('udp4', (message, client) => {
      if (message.length < HEADER_SIZE) return
      message.writeUInt8(message.readUInt8(FLAGS_AT) | IS_RESPONSE, FLAGS_AT)
      server.send(message, client.port, client.address)
    })
    await once(server.bind(53, address), 'listening')
    return { stop: () => void server.close() }
  },
}
