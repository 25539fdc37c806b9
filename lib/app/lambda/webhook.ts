import awsLambdaFastify from '@fastify/aws-lambda'
import { hookRoutes } from '../../http/hooks.ts'
import { createServer } from '../../http/server.ts'
import { createDispatcher } from '../dispatcher.ts'
import type { DispatcherConfig } from './baked.ts'
import { platformFor } from './platform.ts'

/** The hooks, behind a function URL that anyone can reach. */
export async function webhookHandler(config: DispatcherConfig, platform = platformFor(config)) {
  const { log, secrets } = platform.parts
  const app = createServer({ log, secrets })
  hookRoutes(app, { config, dispatcher: createDispatcher(config, platform.parts), secrets })
  const handle = awsLambdaFastify(app, { decorateRequest: false })
  await app.ready()
  return platform.handler(handle)
}
