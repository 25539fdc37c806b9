import awsLambdaFastify from '@fastify/aws-lambda'
import type { KubeObject } from '../../contract/index.ts'
import type { problemsOf } from '../../controllers/index.ts'
import { hookRoutes } from '../../http/hooks.ts'
import { createServer } from '../../http/server.ts'
import { createDispatcher } from '../dispatcher.ts'
import { VALIDATOR_FILE, type DispatcherConfig } from './baked.ts'
import { platformFor } from './platform.ts'

/** The hooks, behind a function URL that anyone can reach. */
export async function webhookHandler(config: DispatcherConfig, platform = platformFor(config)) {
  const { log, secrets } = platform.parts
  async function validate(cluster: string, object: KubeObject) {
    const validator = (await import(new URL(VALIDATOR_FILE, import.meta.url).href)) as { problemsOf: typeof problemsOf }
    return validator.problemsOf(config.clusters[cluster]?.sections, object)
  }
  const app = createServer({ log, secrets })
  hookRoutes(app, { config, dispatcher: createDispatcher(config, platform.parts), secrets, validate })
  const handle = awsLambdaFastify(app, { decorateRequest: false })
  await app.ready()
  return platform.handler(handle)
}
