import {
  ABSENT,
  clusterType,
  placeFrom,
  placeOf,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Secrets,
  type Typed,
} from '../../../contract/index.ts'
import { SECRET } from '../../../kube/kinds.ts'
import { secretData, type Secret } from '../../../kube/objects.ts'
import { eachAlone } from '../../../support/batches.ts'
import { keyIdOf, newPrivateKey } from '../../../support/x509.ts'
import { KEY_TAG, keyPlaceFor, readKeySecret } from './secrets.ts'

/** `spent` is the id of the key that serves now. Each certificate gets a new one. */
export type KeySpec = { spent?: string }
type KeyOutputs = { keyId?: string }

export const KEY: Typed<KeyOutputs> = 'acme-key'

export const keyType = clusterType(KEY, 'certificate', (name) => ({
  label: 'Key of the next certificate',
  object: { kind: SECRET.kind, ...keyPlaceFor(placeFrom(name)) },
}))

async function observe(
  { name, spec }: Item<KeySpec, KeyOutputs>,
  { kube }: Context,
): Promise<Observation<KeyOutputs, Secret>> {
  const { live, isOurs, key } = await readKeySecret(kube, placeFrom(name))
  if (!live) return ABSENT
  const detail = `The Secret ${placeOf(live.metadata)} is needed for the certificate's key, and is not ours`
  if (!isOurs) return { ownership: 'foreign', matches: false, outputs: {}, detail }
  const keyId = keyIdOf(key)
  const matches = keyId !== undefined && keyId !== spec?.spent
  return { ownership: 'ours', matches, outputs: { keyId }, live, detail: 'it holds no unused key' }
}

/**
 * Keeps the private key in the cluster from before its certificate is ordered until that is stored. So a worker that
 * dies in between leaves a certificate that the next can still use. A resource has the name of its TLS Secret.
 */
export function keyDriver(secrets: Secrets): Driver<KeySpec, KeyOutputs, Secret> {
  async function apply(
    operation: Operation<KeySpec, KeyOutputs, Secret>,
    { kube }: Context,
  ): Promise<Outcome<KeyOutputs>> {
    const place = placeFrom(operation.name)
    const at = { kind: SECRET, ...keyPlaceFor(place) }
    const live = operation.action === 'create' ? undefined : operation.found.live
    if (operation.action === 'delete') {
      if (live) await kube.delete(at, live.metadata.uid)
      return 'gone'
    }
    const key = newPrivateKey()
    secrets.conceal(key)
    const data = secretData({ 'tls.key': key })
    // Both writes fail if another worker was first, whose key may be in an order already.
    if (live) await kube.patch(at, { metadata: { resourceVersion: live.metadata.resourceVersion }, data })
    else await kube.create(at, { metadata: { name: at.name, annotations: { [KEY_TAG]: place.name } }, data })
    return { outputs: { keyId: keyIdOf(key) } }
  }

  return {
    ...keyType,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
  }
}
