import { join } from 'node:path'
import { freePort, startChild, until } from './processes.ts'
import { condaTools } from './tools.ts'

export interface Moto {
  endpoint: string
  /** Empties every service. */
  reset(): Promise<void>
  close(): Promise<void>
}

/** Python, with moto and cfn-lint. */
export const awsTools = (): Promise<string> =>
  condaTools('aws', ['python=3.12', 'moto', 'flask', 'flask-cors', 'cfn-lint'])

/** moto on loopback: an AWS that nobody here wrote. */
export async function startMoto(log: string, env: NodeJS.ProcessEnv = {}): Promise<Moto> {
  const port = await freePort()
  const endpoint = `http://127.0.0.1:${port}`
  const args = ['-m', 'moto.server', '--host', '127.0.0.1', '--port', String(port)]
  const child = startChild(join(await awsTools(), 'python'), args, log, { env: { ...process.env, ...env } })
  const reset = async () => {
    child.assertRunning()
    await (await fetch(`${endpoint}/moto-api/reset`, { method: 'POST' })).text()
  }
  await until('moto', () => reset().then(() => true))
  return { endpoint, reset, close: () => child.stop() }
}
