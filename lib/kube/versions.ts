import { PbfReader } from 'pbf'
import type { Kind } from '../contract/index.ts'
import { pathOf, type KubeApi } from './api.ts'

export interface Version {
  namespace?: string
  name: string
  uid: string
  resourceVersion: string
}

/** Protobuf costs the API server under half of what JSON does, and what we do not need of it can be skipped unread. */
const METADATA_ONLY = 'application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1'
const MAGIC = 'k8s\0'

// Field numbers, from runtime.Unknown, PartialObjectMetadataList, PartialObjectMetadata and ObjectMeta.
const [RAW, ITEMS, METADATA] = [2, 2, 1]
const FIELDS: Record<number, keyof Version | undefined> = { 1: 'name', 3: 'namespace', 5: 'uid', 6: 'resourceVersion' }

function readMetadata(field: number, version: Partial<Version>, message: PbfReader): void {
  const name = FIELDS[field]
  if (name) version[name] = message.readString()
}

function readItem(field: number, versions: Version[], message: PbfReader): void {
  if (field === METADATA) versions.push(message.readMessage(readMetadata, {}) as Version)
}

function readList(field: number, versions: Version[], message: PbfReader): void {
  if (field === ITEMS) message.readMessage(readItem, versions)
}

function readEnvelope(field: number, versions: Version[], message: PbfReader): void {
  if (field === RAW) message.readMessage(readList, versions)
}

/** The name and version of every object of a kind, at one moment. */
export async function listVersions(api: KubeApi, kind: Kind): Promise<Version[]> {
  const body = await api.request<unknown>({ path: pathOf(kind), accept: METADATA_ONLY })
  if (!Buffer.isBuffer(body) || body.toString('latin1', 0, MAGIC.length) !== MAGIC)
    throw new Error('The answer is not protobuf')
  return new PbfReader(body.subarray(MAGIC.length)).readFields(readEnvelope, [])
}
