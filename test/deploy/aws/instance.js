// One Lambda instance: loads an unpacked handler, and answers each event that its parent sends.
import { pathToFileURL } from 'node:url'

const [handlerPath, environment] = process.argv.slice(2)
Object.assign(process.env, JSON.parse(environment))
const [, file, name] = /^(.*)\.(\w+)$/.exec(handlerPath)
const { [name]: handler } = await import(pathToFileURL(`${file}.mjs`))

process.on('message', async (event) => {
  try {
    // Node 24's runtime refuses a handler that takes a callback.
    if (handler.length > 2) throw new Error('The handler takes a callback')
    process.send({ reply: await handler(event, { awsRequestId: crypto.randomUUID() }) })
  } catch (error) {
    process.send({ error: error.message })
  }
})
process.on('disconnect', () => process.exit())
process.send({ version: process.version })
