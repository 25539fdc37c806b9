// Decides, for one TLS Secret, whether a certificate is needed, and which resources that takes just now:
// a key ← an order ← its challenge records, and at last the Secret. The next pass sees it stored, and the rest goes.
import {
  idOf,
  isLive,
  placeOf,
  refTo,
  type ObjectRef,
  type Place,
  type Records,
  type Resource,
  type Step,
} from '../../../contract/index.ts'
import { CHALLENGE, challengeName } from '../../../providers/acme/challenge-driver.ts'
import {
  ORDER,
  requestId,
  type Challenge,
  type OrderOutputs,
  type OrderSpec,
} from '../../../providers/acme/order-driver.ts'
import { renewalId } from '../../../providers/acme/renewal.ts'
import { covers } from '../../../providers/certificate.ts'
import { earliest, unique } from '../../../support/collections.ts'
import { later } from '../../../support/upcoming.ts'
import { keyIdOf, signingRequest } from '../../../support/x509.ts'
import { CERTIFICATE, type CertificateSpec } from './certificate-driver.ts'
import { KEY, type KeySpec } from './key-driver.ts'
import { namesToOrder, type Request } from './requests.ts'
import type { TlsSecret } from './secrets.ts'
import type { AcmeSettings } from './settings.ts'

/** Why a certificate is being ordered. */
export type Need = 'missing' | 'names' | 'authority' | 'renewal'

/** One TLS Secret, as it is and as it is asked to be. */
export interface Wish {
  place: Place
  /** Those of the oldest object first. */
  requests: Request[]
  secret: TlsSecret
}

export interface Issuance extends Wish {
  need?: Need
  resources: Resource[]
  upcoming: Step[]
  dueAt?: number
}

type Situation = { records: Records; now: number; settings: AcmeSettings }
type Common = Pick<Resource, 'name' | 'hosts'> & { owner?: ObjectRef }

const renewalIn = (records: Records, { place, secret }: Wish) => {
  const { outputs } = records.get(idOf({ type: CERTIFICATE, name: placeOf(place) })) ?? {}
  return outputs?.serial === secret.leaf?.serial ? outputs : undefined
}

/** A name that the settings no longer allow is no reason to order: the certificate that has it serves its time out. */
export function needOf(wish: Wish, { records, now, settings }: Situation): Need | undefined {
  const { requests, secret } = wish
  const { leaf, foreign, ordered, directory = settings.directory } = secret
  const names = namesToOrder(requests)
  if (foreign || names.length === 0) return undefined
  if (!leaf) return 'missing'
  const isAskedFor = (name: string) => requests.some(({ host }) => host === name)
  if (!names.every((name) => covers(leaf.names, name)) || !ordered.every(isAskedFor)) return 'names'
  if (directory !== settings.directory) return 'authority'
  return (renewalIn(records, wish)?.renewAt ?? Infinity) <= now ? 'renewal' : undefined
}

/** Flags the record of a Secret that someone has taken over as retained, so that the next round only forgets it. */
export function letGo(place: Place, records: Records): Resource[] {
  const record = records.get(idOf({ type: CERTIFICATE, name: placeOf(place) }))
  if (!record?.origin || !isLive(record) || record.removal === 'retain') return []
  return [{ type: CERTIFICATE, name: record.name, owner: record.owner, spec: {}, removal: 'retain' }]
}

function challengeResource(challenge: Challenge, { owner }: Common): Resource<Challenge> {
  const name = challengeName(challenge)
  return { type: CHALLENGE, name, owner, hosts: [challenge.domain], spec: challenge, removal: 'delete' }
}

/** The order for this key, with the records that it waits for. `progress` is empty until that order is placed. */
function ordering(
  wish: Wish,
  common: Common,
  key: string | undefined,
  { records, settings }: Situation,
): { resources: Resource[]; progress: Partial<OrderOutputs> } {
  const { leaf, adopted, directory } = wish.secret
  const keyResource = idOf({ type: KEY, name: common.name })
  const keyId = records.get(keyResource)?.outputs.keyId
  if (!key || !keyId || keyId !== keyIdOf(key) || keyId === leaf?.keyId) return { resources: [], progress: {} }
  const names = namesToOrder(wish.requests)
  const request = { directory: settings.directory, profile: settings.profile, names, keyId }
  const { outputs } = records.get(idOf({ type: ORDER, name: common.name })) ?? {}
  const progress = outputs?.request === requestId(request) ? outputs : {}
  const challenges = (progress.challenges ?? []).map((challenge) => challengeResource(challenge, common))
  const arePublished = challenges.every((challenge) => records.get(idOf(challenge))?.readyAt !== undefined)
  const succeeds = leaf && !adopted && directory === settings.directory && names.some((it) => leaf.names.includes(it))
  const spec: OrderSpec = {
    ...request,
    replaces: succeeds ? renewalId(leaf) : undefined,
    published: progress.answered ?? (progress.challenges !== undefined && arePublished),
    signingRequest: () => signingRequest(key, names),
  }
  const order: Resource = { ...common, type: ORDER, needs: [keyResource], spec, removal: 'delete' }
  return { resources: [order, ...(progress.status === 'pending' ? challenges : [])], progress }
}

/** The steps that are left, for a plan. */
function remainingSteps(wish: Wish, common: Common, progress: Partial<OrderOutputs>): Step[] {
  const { request, status = 'pending', challenges, chain, setback, url } = progress
  if (setback && !url) return []
  const named = (type: string) => ({ ...common, type })
  const [order, key, certificate] = [named(ORDER), named(KEY), named(CERTIFICATE)]
  const domains = unique(namesToOrder(wish.requests).map((name) => name.replace(/^\*\./, '')))
  const awaited = status === 'pending' ? (challenges ?? domains.map((domain) => ({ domain, value: '<token>' }))) : []
  const records = awaited.map((challenge) => challengeResource(challenge, common))
  const unlessKnown = 'once the order has named it, unless the authority has validated the name lately'
  return [
    ...(request ? [] : [later('create', order, 'once its key is stored')]),
    ...(challenges ? [] : records.map((record) => later('create', record, unlessKnown))),
    ...(status === 'pending'
      ? [later('update', order, 'to have its names validated, and to request the certificate')]
      : []),
    ...records.map((record) => later('delete', record, 'once the order is validated')),
    ...(chain ? [] : [later(wish.secret.live ? 'update' : 'create', certificate, 'once the certificate is issued')]),
    ...[order, key].map((resource) => later('delete', resource, 'once the certificate is stored')),
  ]
}

/** `key` is the private key that is stored for the next certificate, if there is one yet. */
export function issuanceFor(wish: Wish, key: string | undefined, at: Situation): Issuance {
  const { place, requests, secret } = wish
  const { records, now, settings } = at
  if (secret.foreign) return { ...wish, resources: letGo(place, records), upcoming: [] }
  const [{ object } = {}] = requests
  const hosts = unique(requests.map(({ host }) => host))
  const common = { name: placeOf(place), owner: object && refTo(object), hosts }
  const stored = (spec: CertificateSpec): Resource[] => {
    const exists = secret.live ?? records.get(idOf({ ...common, type: CERTIFICATE }))?.origin
    return exists || spec.issued ? [{ ...common, type: CERTIFICATE, spec, removal: 'soft' }] : []
  }
  const { renewAt, askAt } = renewalIn(records, wish) ?? {}
  const dueAt = earliest([renewAt, askAt, secret.leaf?.notAfter].filter((time = 0) => time > now))
  const need = needOf(wish, at)
  if (!need) return { ...wish, resources: stored({}), upcoming: [], dueAt }

  const { resources, progress } = ordering(wish, common, key, at)
  const { chain } = progress
  const issued = chain ? { chain, directory: settings.directory, names: namesToOrder(requests) } : undefined
  const nextKey: Resource<KeySpec> = { ...common, type: KEY, spec: { spent: secret.leaf?.keyId }, removal: 'delete' }
  return {
    ...{ ...wish, need, dueAt },
    resources: [nextKey, ...resources, ...stored({ issued })],
    upcoming: remainingSteps(wish, common, progress),
  }
}
