// The annotation in which the operator keeps a Service's address. It would reserve another for a Service without it.
import { placeOf, refTo, type Resource } from '../../../contract/index.ts'
import { entriesDriver, entriesType, type EntriesSpec } from '../../../kube/entries-driver.ts'
import { SERVICE } from '../../../kube/kinds.ts'
import type { Service } from '../../../kube/objects.ts'
import { PREFIXES } from './annotations.ts'

type Entry = [name: string, url: string]

const NAMES = PREFIXES.map((prefix) => `${prefix}computed-url`)

export const computedUrlType = entriesType('ngrok-computed-url', 'route', SERVICE, 'Annotation computed-url')

export const computedUrlDriver = entriesDriver<Entry, Service>({
  of: computedUrlType,
  read: ({ metadata: { annotations = {} } }) =>
    NAMES.flatMap((name): Entry[] => (annotations[name] === undefined ? [] : [[name, annotations[name]]])),
  write: (entries) => ({
    metadata: { annotations: Object.fromEntries([...NAMES.map((name) => [name, null] as const), ...entries]) },
  }),
  identify: ([name]) => name,
  merge: (_current, ours) => ours,
})

export const computedUrl = (service: Service, url: string): Resource<EntriesSpec<Entry>> => ({
  type: computedUrlType.type,
  name: placeOf(service.metadata),
  owner: refTo(service),
  spec: { entries: NAMES.map((name) => [name, url]) },
  removal: 'delete',
})
