import { readFileSync } from 'node:fs'
import type { Config } from '../../config/schema.ts'
import type { Sections } from '../../controllers/sections.ts'
import type { HookSettings } from '../../http/hooks.ts'

export const BAKED_FILE = 'config.json'

/** What every function is told. */
export interface BaseConfig extends Pick<Config, 'logLevel' | 'baseDirectory'> {
  state: { table: string; endpoint?: string }
  aws: Pick<Config['aws'], 'region' | 'stage' | 'metrics'>
}

/** All that the webhook and logs functions are told: nothing in it leads to a cluster or a cloud. */
export interface IntakeConfig extends BaseConfig {
  clusters: Record<string, Sections & HookSettings & { logGroup?: string }>
}

export type FleetConfig = Config & BaseConfig

export const stackName = ({ aws }: { aws: { stage: string } }): string => `gatehouse-${aws.stage}`

/** The configuration as packaging left it beside the bundle, already checked, so that no function loads a parser. */
export const baked = (): FleetConfig =>
  JSON.parse(readFileSync(new URL(BAKED_FILE, import.meta.url), 'utf8')) as FleetConfig
