import { z } from 'zod'
import {
  ABSENT,
  cloudType,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Reader,
  type Typed,
} from '../../contract/index.ts'
import { all, eachAlone } from '../../support/batches.ts'
import { canonical } from '../../support/hash.ts'
import type { NgrokApi } from './api.ts'
import { NGROK_FIXES } from './errors.ts'
import { jsonIn } from './fields.ts'
import type { ReservedAddress } from './replies.ts'

/** A reserved TCP address, named `namespace/name` after its Service. ngrok chooses the host and the port. */
export const ADDRESS: Typed<AddressOutputs> = 'ngrok-address'
export const addressType = { ...cloudType(ADDRESS, 'dns', 'Reserved address'), fixes: NGROK_FIXES }

/** `null` takes it as it is on record, with no call. */
export type AddressSpec = {
  /** The URL of the endpoint that the Service has already. */
  inUse?: string
  /** The URL in the Service's annotation. A copy of the Service has it too, so the reservation must name the Service. */
  noted?: string
} | null

/** `created` tells an address that Gatehouse reserved from one that it found. */
export type AddressOutputs = { id?: string; url?: string; created?: boolean }

type AddressItem = Item<AddressSpec, AddressOutputs>

interface Live {
  address: ReservedAddress
  /** What creates for the same record have reserved, which landed after they had been given up and sent again. */
  surplus: ReservedAddress[]
}

/** The operator writes the first two fields as well. */
const ownerTag = z.object({
  namespace: z.string(),
  name: z.string(),
  cluster: z.string().optional(),
  token: z.string().optional(),
})

function tagOf({ metadata }: ReservedAddress) {
  const tag = jsonIn(metadata, ownerTag)
  return tag && { ...tag, service: `${tag.namespace}/${tag.name}` }
}

const urlOf = ({ addr }: ReservedAddress): string => `tcp://${addr}`

/**
 * ngrok takes no idempotency token, and answers every create with another address. So the record's token goes into the
 * metadata, where the address is found again if the reply is lost. A surplus address that `isPinned` is not released.
 */
export function addressDriver(
  { account, addresses }: NgrokApi,
  isPinned: (kube: Reader, url: string) => Promise<boolean>,
): Driver<AddressSpec, AddressOutputs, Live> {
  async function find({ name, spec, record }: AddressItem, context: Context): Promise<ReservedAddress | undefined> {
    const id = record?.outputs.id
    if (!id && !record?.origin && !spec?.inUse && !spec?.noted) return undefined
    const listed = await addresses.all(context)
    const known = id && (listed.find((live) => live.id === id) ?? (await addresses.get(context, id)))
    if (known) return known
    return (
      listed.find((live) => record && tagOf(live)?.token === record.token) ??
      listed.find((live) => urlOf(live) === spec?.inUse) ??
      listed.find((live) => urlOf(live) === spec?.noted && tagOf(live)?.service === name)
    )
  }

  async function surplusTo(address: ReservedAddress, { record }: AddressItem, context: Context) {
    if (!record?.origin) return []
    const others = (await addresses.all(context)).filter(
      (other) => other.id !== address.id && tagOf(other)?.token === record.token,
    )
    const pinned = await all(others.map((other) => isPinned(context.kube, urlOf(other))))
    return others.filter((_, i) => !pinned[i])
  }

  async function observe(item: AddressItem, context: Context): Promise<Observation<AddressOutputs, Live>> {
    const known = item.record?.outputs ?? {}
    if (item.spec === null) return { ownership: 'adoptable', matches: true, outputs: known }
    const live = await find(item, context)
    if (!live) return ABSENT
    const tag = tagOf(live)
    const created = live.id === known.id ? known.created : tag?.cluster === context.cluster && tag.service === item.name
    const ownership = created ? 'ours' : item.spec ? 'adoptable' : 'foreign'
    const surplus = await surplusTo(live, item, context)
    const detail = surplus.length > 0 ? `${surplus.map(urlOf).join(', ')} was reserved for it as well` : undefined
    const outputs = { id: live.id, url: urlOf(live), created }
    return { ownership, matches: !detail, detail, outputs, live: { address: live, surplus } }
  }

  async function apply(
    operation: Operation<AddressSpec, AddressOutputs, Live>,
    context: Context,
  ): Promise<Outcome<AddressOutputs>> {
    if (operation.action !== 'create') {
      const { address, surplus } = operation.found.live as Live
      for (const { id } of surplus) await addresses.delete(context, id)
      if (operation.action === 'update') return { outputs: operation.found.outputs }
      await addresses.delete(context, address.id)
      return 'gone'
    }
    const [namespace, name] = operation.name.split('/')
    const metadata = canonical({ namespace, name, cluster: context.cluster, token: operation.record.token })
    const body = { description: `Reserved for ${operation.name}`, metadata }
    const live = await addresses.create(context, body, (created) => created.metadata === metadata)
    return { outputs: { id: live.id, url: urlOf(live), created: true } }
  }

  return {
    ...addressType,
    account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
  }
}
