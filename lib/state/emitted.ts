import type { KubeEvent, Problem, ResourceRecord, Typed } from '../contract/index.ts'

/** A record is one item of the table, which must stay small. */
const MOST_HOSTS = 16

/** The Event that a Problem became. The first release stored it without `code` and `hosts`. */
export type EmittedEvent = Pick<KubeEvent, keyof KubeEvent> & { code?: string; hosts?: string[]; transient?: boolean }

/** What has been said about one object. The field names are those of format 1. */
export type Emitted = {
  uid?: string
  notices?: EmittedEvent[]
  /** Set when the server pruned part of our status: the hash of what we sent and what became of it. */
  pruned?: string
}

/** Records of this type keep an Event from being emitted twice. They stand for no resource. */
export const EMITTED: Typed<Emitted> = 'notice'

/** Nor do these. One says that a finalizer is ours, for an object that owns no resource to show it. */
export const FINALIZED = 'finalizer'

export const isResource = ({ type }: ResourceRecord): boolean => type !== EMITTED && type !== FINALIZED

/** The problems that a record's owner has now, as they were emitted. The record of a resource has none. */
export const emittedEvents = (record: ResourceRecord): EmittedEvent[] =>
  isResource(record) ? [] : ((record.outputs as Emitted).notices ?? [])

export function eventFor({ code, severity, reason, message, hosts, transient }: Problem): EmittedEvent {
  const type = severity === 'info' ? 'Normal' : 'Warning'
  return { type, reason, message, code, hosts: hosts.slice(0, MOST_HOSTS), transient }
}
