import { readFileSync } from 'node:fs'
import type { Config } from '../../config/schema.ts'
import type { Routing } from '../../contract/index.ts'
import type { Sections } from '../../controllers/index.ts'
import type { HookSettings } from '../../http/hooks.ts'

export const BAKED_FILE = 'config.json'
/** Beside the webhook's bundle, which would start much later with the controllers in it. */
export const VALIDATOR_FILE = 'validate.mjs'

/** The configuration of every function. */
export interface BaseConfig extends Pick<Config, 'logLevel' | 'baseDirectory'> {
  state: { table: string; endpoint?: string }
  aws: Pick<Config['aws'], 'region' | 'stage' | 'metrics'>
}

/** The configuration of the webhook and logs functions: nothing in it opens a cluster or a cloud. */
export interface DispatcherConfig extends BaseConfig {
  clusters: Record<string, HookSettings & { routings: Routing[]; sections: Sections; logGroup?: string }>
}

export type FleetConfig = Config & BaseConfig

export const stackName = ({ aws }: { aws: { stage: string } }): string => `gatehouse-${aws.stage}`

/**
 * The configuration as packaging left it beside the bundle, already checked, so that no function loads a parser. Each
 * function is given just the one of the two forms that its handler takes.
 */
export const baked = (): FleetConfig & DispatcherConfig =>
  JSON.parse(readFileSync(new URL(BAKED_FILE, import.meta.url), 'utf8')) as FleetConfig & DispatcherConfig
