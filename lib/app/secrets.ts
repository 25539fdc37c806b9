import type { SSMClient } from '@aws-sdk/client-ssm'
import { SecretStore } from '../config/secrets.ts'
import type { Clock } from '../contract/index.ts'
import { awsTransport } from '../support/agents.ts'

export interface SecretSettings {
  baseDirectory: string
  aws: { region?: string }
  state: { region?: string }
}

export function secretsFor(config: SecretSettings, clock: Clock = Date, env = process.env): SecretStore {
  const region = config.aws.region ?? config.state.region
  let client: SSMClient | undefined

  async function parameter(Name: string): Promise<string | undefined> {
    const { GetParameterCommand, SSMClient } = await import('./ssm.ts')
    client ??= new SSMClient(awsTransport(region))
    try {
      return (await client.send(new GetParameterCommand({ Name, WithDecryption: true }))).Parameter?.Value
    } catch (error) {
      if (error instanceof Error && error.name === 'ParameterNotFound') return undefined
      throw error
    }
  }

  return new SecretStore({ baseDirectory: config.baseDirectory, env, now: () => clock.now(), parameter })
}
