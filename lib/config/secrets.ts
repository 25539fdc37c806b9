import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { messageOf, type SecretRef, type Secrets } from '../contract/index.ts'
import { MINUTE, SECOND } from '../support/time.ts'
import { readTextFile } from './files.ts'

/** Anything shorter would be found inside ordinary words. */
const SHORTEST_CONCEALED = 8
const MOST_CONCEALED = 1000

export interface SecretSources {
  baseDirectory: string
  env: NodeJS.ProcessEnv
  /** Reads an SSM parameter. */
  parameter(name: string): Promise<string | undefined>
  now(): number
}

/** Resolves secret references, reads them again after a while, and hides every value that it has handed out. */
export class SecretStore implements Secrets {
  readonly #cache = new Map<string, { until: number; value: Promise<string> }>()
  readonly #concealed = new Set<string>()

  constructor(private readonly sources: SecretSources) {}

  read(ref: SecretRef): Promise<string> {
    if (typeof ref === 'string') return this.#load('', 'A secret', 0, () => Promise.resolve(ref))
    const { env } = this.sources
    if ('env' in ref)
      return this.#load('', `The environment variable ${ref.env}`, 0, () => Promise.resolve(env[ref.env]))
    if ('ssm' in ref)
      return this.#load(`ssm:${ref.ssm}`, `The SSM parameter ${ref.ssm}`, MINUTE, () => this.sources.parameter(ref.ssm))
    return this.#load(`file:${ref.file}`, `The file ${ref.file}`, SECOND, () => readTextFile(this.path(ref.file)))
  }

  path(path: string): string {
    return resolve(this.sources.baseDirectory, path.replace(/^~(?=\/)/, homedir()))
  }

  conceal(value: string): void {
    if (value.length < SHORTEST_CONCEALED) return
    for (const form of [value, JSON.stringify(value).slice(1, -1), Buffer.from(value).toString('base64')]) {
      this.#concealed.delete(form)
      this.#concealed.add(form)
    }
    // Short-lived tokens keep coming; the ones unused for longest have expired.
    for (const oldest of this.#concealed) if (this.#concealed.size > MOST_CONCEALED) this.#concealed.delete(oldest)
  }

  redact(text: string): string {
    // Longest first, or hiding a secret that is part of another would leave the rest of that one showing.
    const present = [...this.#concealed].filter((value) => text.includes(value)).sort((a, b) => b.length - a.length)
    return present.reduce((safe, value) => safe.replaceAll(value, '[redacted]'), text)
  }

  #load(name: string, what: string, lifetime: number, load: () => Promise<string | undefined>): Promise<string> {
    const now = this.sources.now()
    const cached = this.#cache.get(name)
    if (cached && cached.until > now) return cached.value
    const value = load().then(
      (loaded) => {
        const trimmed = loaded?.trim()
        if (!trimmed) throw new Error(`${what} is ${loaded === undefined ? 'not set' : 'empty'}`)
        this.conceal(trimmed)
        return trimmed
      },
      (cause: unknown) => {
        throw new Error(`${what} cannot be read: ${messageOf(cause)}`, { cause })
      },
    )
    if (lifetime > 0) this.#cache.set(name, { until: now + lifetime, value })
    value.catch(() => this.#cache.delete(name))
    return value
  }
}
