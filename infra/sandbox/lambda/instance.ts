import { fork, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { condaTools } from '../tools.ts'

export const node24 = async (): Promise<string> => join(await condaTools('node24', ['nodejs=24']), 'node')

export interface InstanceOptions {
  /** The path of Node 24. */
  node: string
  /** As Lambda names it, such as `/var/task/index.handler`. */
  handler: string
  environment: Record<string, string>
  onLine(line: string): void
  execArgv?: string[]
  /** runtime.ts compiled, where the time that Node takes to strip its types must not count. */
  runtime?: string
}

interface Answer {
  reply?: unknown
  error?: string
}

/** One instance of a function, as a process. It takes one event at a time. */
export class Instance {
  /** Resolves to Node's version when the handler is loaded. */
  readonly started: Promise<unknown>
  readonly #child: ChildProcess
  #idle: Promise<Answer>

  constructor(options: InstanceOptions) {
    const { node, handler, environment, execArgv = [], runtime = new URL('runtime.ts', import.meta.url) } = options
    this.#child = fork(runtime, [handler, JSON.stringify(environment)], {
      ...{ execPath: node, execArgv, cwd: dirname(handler), env: {} },
      stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
    })
    createInterface(this.#child.stdout as Readable).on('line', (line) => options.onLine(line))
    this.#idle = this.#nextAnswer()
    this.started = this.#idle.then(({ reply }) => reply)
  }

  async invoke<Reply>(event: object): Promise<Reply> {
    this.#idle = this.#idle.then(() => this.#child.send(event)).then(() => this.#nextAnswer())
    const { reply, error } = await this.#idle
    if (error) throw new Error(error)
    return reply as Reply
  }

  async stop(): Promise<void> {
    if (!this.#child.connected) return
    this.#child.disconnect()
    await once(this.#child, 'exit')
  }

  #nextAnswer(): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const ended = () => reject(new Error('The instance ended'))
      this.#child.once('exit', ended).once('message', (answer: Answer) => {
        this.#child.off('exit', ended)
        resolve(answer)
      })
    })
  }
}
