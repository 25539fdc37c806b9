import awsLambdaFastify from '@fastify/aws-lambda'
import { adminRoutes } from '../../http/admin/index.ts'
import { createServer } from '../../http/server.ts'
import { centralClusters } from '../clusters.ts'
import { forwardResync } from '../resyncs.ts'
import { createRuntime } from '../runtime.ts'
import type { FleetConfig } from './baked.ts'
import { platformFor } from './platform.ts'
import { fanOut } from './resync.ts'

/** Lambda fills in `authorizer` once it has checked a signature. No header or body can. */
interface Decorated {
  awsLambda: { event?: { requestContext?: { authorizer?: { iam?: { userArn?: string } } } } }
}

/** The admin API and the dashboard, behind a function URL. */
export async function adminHandler(config: FleetConfig, platform = platformFor(config)) {
  const runtime = createRuntime(config, platform.parts, { only: centralClusters(config) })
  const app = createServer(runtime)
  const handle = awsLambdaFastify(app, { parseCommaSeparatedQueryParams: false })
  adminRoutes(app, {
    config,
    runtime,
    async requestResync(cluster) {
      await fanOut(platform, runtime, cluster)
      await forwardResync(runtime, cluster)
    },
    isTrusted: (request) =>
      config.aws.adminAuth === 'iam' &&
      (request as unknown as Decorated).awsLambda.event?.requestContext?.authorizer?.iam?.userArn,
  })
  await app.ready()
  return platform.handler(handle)
}
