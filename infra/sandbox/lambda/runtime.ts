// What runs in a Lambda instance: it loads a handler, and answers each event that its parent sends.
import { pathToFileURL } from 'node:url'

type Handler = (event: unknown, context: object) => Promise<unknown>

const [handlerPath = '', environment = ''] = process.argv.slice(2)
Object.assign(process.env, JSON.parse(environment))
const [, file = '', name = ''] = /^(.*)\.(\w+)$/.exec(handlerPath) ?? []
const exported = (await import(pathToFileURL(`${file}.mjs`).href)) as Record<string, unknown>
const handler = exported[name] as Handler
// Node 24's runtime refuses a handler that takes a callback.
if (handler.length > 2) throw new Error('The handler takes a callback')

process.on('message', (event) => {
  handler(event, { awsRequestId: crypto.randomUUID() }).then(
    (reply) => process.send?.({ reply }),
    (error: unknown) => process.send?.({ error: (error as Error).message }),
  )
})
process.on('disconnect', () => process.exit())
process.send?.({ reply: process.version })
