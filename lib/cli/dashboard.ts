import { InvalidArgumentError, type Command } from 'commander'
import { randomBytes } from 'node:crypto'
import { connect, EXIT, operatorCommand, run } from './command.ts'
import type { Options } from './options.ts'
import { print } from './output.ts'
import { stopRequested } from './signals.ts'

function portNumber(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('Expected a port from 0 to 65535.')
  return Number(text)
}

export function addDashboard(program: Command): void {
  operatorCommand(program, 'dashboard', {
    summary: 'open the dashboard on loopback, with your credentials behind it',
    notes: 'The address that it prints holds a token of its own, which is good until Ctrl-C.',
    examples: ['dashboard --url https://abc.lambda-url.eu-west-1.on.aws', 'dashboard -c gatehouse.yaml --port 8081'],
  })
    .option('--port <port>', 'the port to listen on; by default a free one', portNumber)
    .action((options: Options & { port?: number }) =>
      run(connect(options), async (client) => {
        // Wrong credentials are easier to understand here than in a browser.
        await client.get('status', {})
        const token = randomBytes(24).toString('base64url')
        const stop = stopRequested()
        print(`${await client.serveDashboard(options.port ?? 0, token)}/admin/#token=${token}`)
        await stop
        return EXIT.ok
      }),
    )
}
