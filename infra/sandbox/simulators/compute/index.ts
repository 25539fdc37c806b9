import type { compute_v1 } from '@googleapis/compute/build/v1.js'
import type { FastifyInstance, FastifyRequest } from 'fastify'
import { randomUUID } from 'node:crypto'
import { compareText } from '../../../../lib/support/collections.ts'
import { Simulator } from '../simulator.ts'
import { LOCKOUTS, operationError, refusal, type Problem } from './problems.ts'
import { Project, type Insert } from './project.ts'

type Values = Record<string, string | undefined>
type Request<Body = unknown> = FastifyRequest<{ Params: Values; Querystring: Values; Body: Body }>

interface Write {
  type: 'insert' | 'delete'
  target: string
  problem(): Problem | undefined
  perform(): void
}

interface Operation {
  name: string
  write: Write
  requestId?: string
  dueAt: number
  ended?: { problem?: Problem }
}

const GLOBAL = '/compute/v1/projects/:project/global'
const UUID = /^(?!0{8}-)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/
const LARGEST_PAGE = 500

/** Compute Engine's global SSL certificates and their operations, as strict as they are documented to be. */
export class ComputeSimulator extends Simulator {
  readonly project = new Project(this.clock)
  readonly accessToken = `ya29.${randomUUID()}`
  readonly operations = new Map<string, Operation>()
  /** Whether a write that cannot succeed is refused at once, or accepted and then fails inside its operation. */
  delivery: 'immediate' | 'operation' = 'operation'
  /** The next writes fail with these, in turn. */
  problems: Problem[] = []
  /** How long an operation runs before it takes effect. */
  operationTime = 500
  /** How long a delete runs, where that is longer. */
  deleteTime?: number
  /** While set, every call is refused: the token has expired, its rights are revoked, or the project is gone. */
  lockout?: keyof typeof LOCKOUTS

  /** The `certificates.gcp` section of a configuration that uses this project. */
  settings(): object {
    return { project: this.project.id, accessToken: this.accessToken, baseUrl: `${this.origin}/compute/v1` }
  }

  /** Brings operations and provisioning up to the clock. Every call does this first. */
  catchUp(): void {
    for (const operation of this.operations.values()) {
      if (operation.ended || operation.dueAt > this.clock.now()) continue
      operation.ended = { problem: operation.write.problem() }
      if (!operation.ended.problem) operation.write.perform()
    }
    this.project.provision()
  }

  protected routes(app: FastifyInstance): void {
    const { project } = this
    app.addHook('preHandler', async ({ headers, params }: Request) => {
      if (headers.authorization !== `Bearer ${this.accessToken}`) throw refusal(LOCKOUTS.expired)
      if (this.lockout) throw refusal(LOCKOUTS[this.lockout])
      if (params.project !== project.id)
        throw refusal({ reason: 'forbidden', message: `Required permission for 'projects/${params.project ?? ''}'` })
      this.catchUp()
      return Promise.resolve()
    })

    app.get(`${GLOBAL}/sslCertificates`, ({ query }: Request) => this.#page(query))
    app.get(`${GLOBAL}/sslCertificates/:name`, ({ params: { name = '' } }: Request) => {
      const certificate = project.certificates.get(name)
      if (!certificate) throw refusal(project.missing(name) as Problem)
      return project.render(certificate)
    })
    app.post(`${GLOBAL}/sslCertificates`, ({ body, query }: Request<Insert>) => {
      const { name = '', description, managed: { domains = [] } = {} } = body
      return this.#start(query.requestId, {
        type: 'insert',
        target: name,
        problem: () => project.insertProblem(body),
        perform: () => project.add(name, domains, { description }),
      })
    })
    app.delete(`${GLOBAL}/sslCertificates/:name`, ({ params: { name = '' }, query }: Request) =>
      this.#start(query.requestId, {
        type: 'delete',
        target: name,
        problem: () => project.deleteProblem(name),
        perform: () => project.certificates.delete(name),
      }),
    )
    app.get(`${GLOBAL}/operations/:name`, ({ params: { name = '' } }: Request) => {
      const operation = this.operations.get(name)
      if (!operation) throw refusal({ reason: 'notFound', message: `The resource '${name}' was not found` })
      return this.#render(operation)
    })
  }

  #page({ maxResults = String(LARGEST_PAGE), pageToken = '' }: Values): compute_v1.Schema$SslCertificateList {
    const size = Number(maxResults)
    if (!(size >= 1 && size <= LARGEST_PAGE))
      throw refusal({ reason: 'invalid', message: `Invalid value for field 'maxResults': '${maxResults}'` })
    const rest = [...this.project.certificates.values()]
      .filter(({ name }) => name > pageToken)
      .sort((a, b) => compareText(a.name, b.name))
    const page = rest.slice(0, size)
    return {
      kind: 'compute#sslCertificateList',
      items: page.length > 0 ? page.map((certificate) => this.project.render(certificate)) : undefined,
      nextPageToken: rest.length > size ? page.at(-1)?.name : undefined,
    }
  }

  #start(requestId: string | undefined, write: Write): compute_v1.Schema$Operation {
    if (requestId !== undefined && !UUID.test(requestId))
      throw refusal({ reason: 'invalid', message: `Invalid value for field 'requestId': '${requestId}'` })
    // A repeat gets the first operation back, even one that failed.
    const repeated = requestId && [...this.operations.values()].find((operation) => operation.requestId === requestId)
    if (repeated) return this.#render(repeated)

    const injected = this.problems.shift()
    const problem = () => injected ?? write.problem()
    const immediate = this.delivery === 'immediate' ? problem() : undefined
    if (immediate) throw refusal(immediate)
    const name = `operation-${this.clock.now()}-${randomUUID()}`
    const time = write.type === 'delete' ? (this.deleteTime ?? this.operationTime) : this.operationTime
    const operation = { name, requestId, write: { ...write, problem }, dueAt: this.clock.now() + time }
    this.operations.set(name, operation)
    this.catchUp()
    return this.#render(operation)
  }

  #render({ name, write, requestId, ended }: Operation): compute_v1.Schema$Operation {
    return {
      kind: 'compute#operation',
      name,
      operationType: write.type,
      status: ended ? 'DONE' : 'RUNNING',
      progress: ended ? 100 : 0,
      targetLink: `https://www.googleapis.com/compute/v1/${this.project.pathOf(write.target)}`,
      clientOperationId: requestId,
      ...(ended?.problem && operationError(ended.problem)),
    }
  }
}
