#!/usr/bin/env node
import { Command } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { messageOf } from '../contract/index.ts'
import { addManifests } from './manifests.ts'
import { addSandbox } from './sandbox.ts'
import { addServe } from './serve.ts'

// We pin a version of the AWS SDK that supports Node 20, so its notice that later ones will not is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'

const program = new Command('gatehouse')
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError()
addSandbox(program)
addServe(program)
addManifests(program)

try {
  await program.parseAsync()
} catch (error) {
  console.error(`gatehouse: ${messageOf(error)}`)
  process.exitCode = 1
}
