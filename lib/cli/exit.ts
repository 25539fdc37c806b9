// However a command ends, the process ends with it.
import { messageOf } from '../contract/index.ts'
import { plain } from '../support/text.ts'
import { SECOND } from '../support/time.ts'
import { EXIT } from './command.ts'
import { remark } from './output.ts'

/** LevelDB's errors reach us as exceptions that the embedded store's server does not catch. */
const isOfTheStore = (error: unknown): boolean => /^LEVEL_/.test(String((error as { code?: unknown } | null)?.code))

export function report(error: unknown): void {
  const prefix = isOfTheStore(error) ? 'The state directory cannot be used: ' : ''
  remark(`gatehouse: ${prefix}${messageOf(error).split('\n').map(plain).join('\n')}`)
  process.exitCode = EXIT.failed
}

/** Ends at once. That loses nothing, since the table is written so that a process may be killed at any point. */
export function die(error: unknown): never {
  report(error)
  process.exit()
}

export function dieOfWhatNobodyCatches(): void {
  process.on('uncaughtException', die).on('unhandledRejection', die)
  // A reader such as `head` may leave early. That must not end a command in the middle of its work.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') die(`Standard output cannot be written: ${error.message}`)
  })
  process.stderr.on('error', () => undefined)
}

/** Once the output is written, a socket or a timer that was left open does not keep the process. */
export function leave(): void {
  process.stdout.write('', () => setTimeout(() => process.exit(), SECOND).unref())
}
