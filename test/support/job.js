// One job of test/run.js. It asks for files until none is left, and runs each as a subtest in this process.
import { once } from 'node:events'
import { pathToFileURL } from 'node:url'
import { resetSharedCluster } from './cluster.js'
import tap, { enterFile } from './tap.js'

// The import is a live binding, and follows the file that is running.
const root = tap

async function nextFile() {
  // tap unrefs the channel, and a job with no server open would then exit while it waits.
  process.channel.ref()
  process.send('next')
  const [{ file }] = await once(process, 'message')
  return file
}

for (let file = await nextFile(); file; file = await nextFile()) {
  const env = { ...process.env }
  await root.test(file, async (t) => {
    await resetSharedCluster()
    enterFile(t)
    await import(pathToFileURL(file))
  })
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name]
  Object.assign(process.env, env)
}
process.disconnect()
root.end()
