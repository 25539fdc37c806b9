import type { Config } from '../config/schema.ts'
import { SecretStore } from '../config/secrets.ts'
import type { Clock } from '../contract/index.ts'

async function parameter(Name: string, region: string | undefined): Promise<string | undefined> {
  const { GetParameterCommand, SSMClient } = await import('@aws-sdk/client-ssm')
  const client = new SSMClient({ region })
  try {
    return (await client.send(new GetParameterCommand({ Name, WithDecryption: true }))).Parameter?.Value
  } finally {
    client.destroy()
  }
}

export function secretsFor(config: Config, clock: Clock = Date, env = process.env): SecretStore {
  const region = config.aws.region ?? config.state.region
  return new SecretStore({
    baseDirectory: config.baseDirectory,
    env,
    now: () => clock.now(),
    parameter: (name) => parameter(name, region),
  })
}
