// Reads kubeconfig files as kubectl does. The official JavaScript client passes over fields that it does not know, such
// as `tokenFile`, and then calls as nobody.
import { readFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { parseAllDocuments } from 'yaml'
import { z } from 'zod'
import { didYouMean } from '../support/spelling.ts'
import { decodeText } from '../support/text.ts'

/** Go takes null and "" for an absent field. */
const optional = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional())

const scalar = z.union([z.string(), z.number(), z.boolean()], { error: 'expected text' }).transform(String)
const text = optional(scalar)
const texts = optional(z.array(scalar))
const flag = optional(z.union([z.boolean(), z.stringbool()], { error: 'expected true or false' }))

const cluster = z.object({
  server: scalar,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
})

const exec = z.object({
  command: scalar,
  apiVersion: text,
  args: texts,
  env: optional(z.array(z.object({ name: scalar, value: text }))),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
})

const user = z.looseObject({
  token: text,
  tokenFile: text,
  'token-file': text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  exec: optional(exec),
  'auth-provider': optional(z.object({ name: scalar, config: optional(z.record(z.string(), text)) })),
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': optional(z.record(z.string(), texts)),
})

export const USER_FIELDS = Object.keys(user.shape)

const context = z.object({ cluster: scalar, user: text })

/** Only the entries in use are looked into, so that an odd one for another cluster does no harm. */
const entries = optional(z.array(z.looseObject({ name: text })))
const file = z.object(
  { 'current-context': text, contexts: entries, clusters: entries, users: entries },
  { error: 'expected a mapping with clusters, users and contexts' },
)

/** One file's content, and where its relative paths start. */
export type Kubeconfig = z.output<typeof file> & { directory: string }

export interface Entry<Fields> {
  fields: Fields
  /** As messages name it, such as `users[admin]`. */
  at: string
  directory: string
}

export type ClusterEntry = Entry<z.output<typeof cluster>>
export type UserEntry = Entry<z.output<typeof user>>
export type Exec = z.output<typeof exec>

function parsed<T>(schema: z.ZodType<T>, value: unknown, at: string[] = []): T {
  const { data, error } = schema.safeParse(value ?? {})
  if (!error) return data
  const [{ path, message }] = error.issues as [z.core.$ZodIssue]
  throw new Error([[...at, ...path].join('.'), message].filter(Boolean).join(': '))
}

export function parseKubeconfig(source: string, directory: string): Kubeconfig {
  const [document] = parseAllDocuments(source, { merge: true, uniqueKeys: false, logLevel: 'silent' })
  const [mistake] = document?.errors ?? []
  // The parser's own message quotes the lines around it, which may hold a token.
  const kind = mistake?.code.toLowerCase().replaceAll('_', ' ')
  if (kind) throw new Error(`line ${mistake?.linePos?.[0].line ?? 1} is not valid YAML (${kind})`)
  return { ...parsed(file, document?.toJS({ maxAliasCount: 10_000 })), directory }
}

/** A whole fleet may share one large file, which each of its clusters reads again and again. */
const lastRead = new Map<string, { source: string; config: Kubeconfig }>()

export async function readKubeconfig(path: string): Promise<Kubeconfig> {
  const source = decodeText(await readFile(path))
  const last = lastRead.get(path)
  const config = last?.source === source ? last.config : parseKubeconfig(source, dirname(path))
  lastRead.set(path, { source, config })
  return config
}

/** The cluster and the user of a context. Of several files, the first that has a name wins. */
export function select(files: Kubeconfig[], chosen?: string): { cluster: ClusterEntry; user?: UserEntry } {
  function find<T>(kind: 'context' | 'cluster' | 'user', schema: z.ZodType<T>, name: string, by: string): Entry<T> {
    const all = files.flatMap((own) => (own[`${kind}s`] ?? []).map((entry) => ({ entry, directory: own.directory })))
    const found = all.find(({ entry }) => entry.name === name)
    const names = all.flatMap(({ entry }) => entry.name ?? [])
    if (!found)
      throw new Error(`${by}: there is no ${kind} "${name}"${names.length > 0 ? `; ${didYouMean(name, names)}` : ''}`)
    const at = `${kind}s[${name}]`
    return { fields: parsed(schema, found.entry[kind], [at]), at, directory: found.directory }
  }

  if (!files.some(({ contexts }) => contexts?.length)) throw new Error('it has no contexts')
  const name = chosen ?? files.map((own) => own['current-context']).find(Boolean)
  if (name === undefined) throw new Error('current-context is not set; set it, or "context" beside "kubeconfig"')
  const { fields, at } = find('context', context, name, chosen ? 'context' : 'current-context')
  return {
    cluster: find('cluster', cluster, fields.cluster, `${at}.cluster`),
    user: fields.user === undefined ? undefined : find('user', user, fields.user, `${at}.user`),
  }
}
