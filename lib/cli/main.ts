#!/usr/bin/env node
import { Command } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { messageOf } from '../contract/index.ts'
import { EXIT } from './command.ts'
import { addControlling } from './control.ts'
import { addDashboard } from './dashboard.ts'
import { refusingEmptyFlags } from './empty-flags.ts'
import { addMigrating, addRemoving } from './guarded.ts'
import { addInspecting } from './inspect.ts'
import { addManifests } from './manifests.ts'
import { plain, remark } from './output.ts'
import { addSandbox } from './sandbox.ts'
import { addServe } from './serve.ts'

// We pin a version of the AWS SDK that supports Node 20, so its notice that later ones will not is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'

// A reader such as `head` may leave early. That must not end a command in the middle of its work.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
})

const GROUPS = {
  'Run:': [addSandbox, addServe, addManifests],
  'Look:': [addInspecting, addDashboard],
  'Steer:': [addControlling, addRemoving],
  'Arrive and leave:': [addMigrating],
}

const program = refusingEmptyFlags(new Command('gatehouse'))
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError('Add --help for the options and examples.')
  .addHelpText('after', "\nFor a command's options: gatehouse plan --help")
for (const [title, commands] of Object.entries(GROUPS)) {
  program.commandsGroup(title)
  for (const add of commands) add(program)
}

try {
  await program.parseAsync()
} catch (error) {
  remark(`gatehouse: ${messageOf(error).split('\n').map(plain).join('\n')}`)
  process.exitCode = EXIT.failed
}
