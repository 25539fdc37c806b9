import { placeOf, type KeyedRecord, type Resource, type View } from '../../contract/index.ts'
import type { NgrokApi } from '../../providers/ngrok/api.ts'
import { CLOUD_ENDPOINT, type Adoption } from '../../providers/ngrok/cloud-endpoint-driver.ts'
import { all } from '../../support/batches.ts'
import { oldestFirst } from '../../support/conditions.ts'
import type { CloudEndpoint } from './crds.ts'
import { cloudEndpointAt } from './endpoint.ts'
import { CLOUD } from './kinds.ts'
import { keyFor } from './routing.ts'

/** A copy brings its original's status along. So an id is the object's only if no other key or older object has it. */
export function ownsItsId(object: CloudEndpoint, objects: CloudEndpoint[], records: KeyedRecord[]): boolean {
  const id = object.status?.id
  const own = keyFor(CLOUD, object.metadata)
  const [oldest = object] = objects.filter(({ status }) => status?.id === id).sort(oldestFirst)
  const isRecorded = records.some(({ key, outputs }) => outputs.id === id && key.name !== own)
  return !isRecorded && placeOf(oldest.metadata) === placeOf(object.metadata)
}

async function lookUp(view: View, object: CloudEndpoint, id: string, api: NgrokApi): Promise<Resource<Adoption>[]> {
  const live = await api.endpoints.get(view.context, id)
  if (live?.type !== 'cloud') return []
  const [objects, records] = await all([view.kube.list<CloudEndpoint>(CLOUD), view.otherRecords()])
  if (!ownsItsId(object, objects, records)) return []
  return [{ ...cloudEndpointAt(object, live.url), spec: { adopt: { id, url: live.url } } }]
}

/**
 * The endpoint that status names and the table does not know, if any. It is first recorded as it is, whatever the spec
 * says. From then on it is kept, updated, replaced or deleted like one that we made.
 */
export async function inheritedEndpoint(view: View, object: CloudEndpoint, api: NgrokApi): Promise<Resource[]> {
  const { context, records } = view
  // An intent to create means that the question has been asked.
  const isSettled = records.ofType(CLOUD_ENDPOINT).some(({ origin, outputs }) => origin ?? outputs.intent)
  const id = isSettled ? undefined : object.status?.id
  // The pass's first answer holds: once it has deleted an endpoint, status again names one that the table lacks.
  const found = await context.once(`inherited/${context.key}`, async () => (id ? lookUp(view, object, id, api) : []))
  return isSettled ? [] : found
}
