#!/usr/bin/env node
import { Command } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { addBackups } from './backup.ts'
import { addCheck } from './check.ts'
import { addControlling } from './control.ts'
import { addDashboard } from './dashboard.ts'
import { refusingEmptyFlags } from './empty-flags.ts'
import { dieOfWhatNobodyCatches, leave, report } from './exit.ts'
import { addMigrating, addRemoving } from './guarded.ts'
import { addHistory } from './history.ts'
import { addInspecting } from './inspect.ts'
import { addManifests } from './manifests.ts'
import { addMove } from './move.ts'
import { addSandbox } from './sandbox.ts'
import { addServe } from './serve.ts'

// We pin a version of the AWS SDK that supports Node 20, so its notice that later ones will not is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'

dieOfWhatNobodyCatches()

const GROUPS = {
  'Run:': [addSandbox, addServe, addManifests],
  'Look:': [addCheck, addInspecting, addHistory, addDashboard],
  'Steer:': [addControlling, addMove, addRemoving],
  'Arrive and leave:': [addMigrating, addBackups],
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

await program.parseAsync().catch(report)
leave()
