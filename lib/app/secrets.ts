import type { Config } from '../config/schema.ts'
import { SecretStore } from '../config/secrets.ts'
import type { Clock } from '../contract/index.ts'
import { isPlainObject } from '../support/hash.ts'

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

/** Every `{env}`, `{file}` and `{ssm}` in a part of the configuration, with the path of its key. */
export function referencesIn(
  value: unknown,
  path: string[] = [],
): { path: string; ref: { env: string } | { file: string } | { ssm: string } }[] {
  if (!isPlainObject(value) && !Array.isArray(value)) return []
  const entries = Object.entries(value)
  const [[form, name] = []] = entries
  if (
    entries.length === 1 &&
    typeof name === 'string' &&
    /(token|key|secret|authority)s?(\.\d+)?$/i.test(path.join('.'))
  ) {
    const ref =
      form === 'env' ? { env: name } : form === 'file' ? { file: name } : form === 'ssm' ? { ssm: name } : undefined
    if (ref) return [{ path: path.join('.'), ref }]
  }
  return entries.flatMap(([key, field]) => referencesIn(field, [...path, key]))
}
