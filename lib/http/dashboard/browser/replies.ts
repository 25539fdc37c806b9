// Types only, so none of the server's code reaches the page, but a change to a reply fails the type check here.
import type { z } from 'zod'
import type { COMMANDS, QUERIES } from '../../admin/endpoints.ts'

type Outputs<Endpoints extends Record<string, { output: z.ZodType }>> = {
  [Path in keyof Endpoints]: z.output<Endpoints[Path]['output']>
}

/** What a GET of each path under `api/` returns. */
export type Replies = Outputs<typeof QUERIES>

/** What a POST returns. */
export type Answers = Outputs<typeof COMMANDS>

export type Status = Replies['status']
export type ClusterStatus = Status['clusters'][number]
export type ControllerStatus = ClusterStatus['controllers'][number]
export type Trouble = ClusterStatus['troubles'][number]
export type HostPage = Replies['hosts']
export type Host = HostPage['items'][number]
export type HostStep = Host['chain'][number]
export type Health = Host['health']
export type Entry = Replies['history']['items'][number]
export type RecordView = Replies['records']['items'][number]
export type PlanPage = Replies['plan']
export type PlannedChange = PlanPage['items'][number]
