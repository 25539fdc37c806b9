import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { ACM } from '@aws-sdk/client-acm'
import { Route53 } from '@aws-sdk/client-route-53'
import { request } from 'undici'
import { startMoto } from '../../infra/sandbox/moto.ts'
import { goOffline } from '../../infra/sandbox/offline.ts'
import { afterAll } from '../support/tap.js'

goOffline()
export const REGION = 'us-east-1'

let shared
async function launch() {
  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-moto-'))
  // moto issues by the wall clock. It does so at once here, and the proxy holds certificates back.
  const moto = await startMoto(join(directory, 'moto.log'), { MOTO_ACM_VALIDATION_WAIT: '0' })
  afterAll(async () => {
    await moto.close()
    await rm(directory, { recursive: true, force: true })
  })
  return moto
}

/** moto, behind a proxy that adds faults and the states that moto does not have. */
class Aws {
  /** `{operation, input}` of every call. Route 53's operations are `METHOD path`. */
  calls = []
  /** `{match, times}`, with `error` (its name), `reply` (the text of a 200) or `loseReply`. */
  faults = []
  /** Fields laid over a certificate, by ARN. One without an entry is pending. */
  states = new Map()
  /** Listings show nothing, as when they lag. */
  lagging = false

  async start() {
    this.moto = await (shared ??= launch())
    await this.moto.reset()
    const direct = { region: REGION, endpoint: this.moto.endpoint }
    this.acm = new ACM(direct)
    this.route53 = new Route53(direct)
    this.server = createServer((incoming, response) => this.#relay(incoming, response))
    await once(this.server.listen(0, '127.0.0.1'), 'listening')
    this.settings = { region: REGION, endpoint: `http://127.0.0.1:${this.server.address().port}` }
    return this
  }

  close() {
    this.server.close().closeAllConnections()
    this.acm.destroy()
    this.route53.destroy()
  }

  inputsOf(operation) {
    return this.calls.filter((call) => call.operation === operation).map(({ input }) => input)
  }

  async arns() {
    return (await this.acm.listCertificates({})).CertificateSummaryList.map(({ CertificateArn }) => CertificateArn)
  }

  async addZone(Name, PrivateZone = false) {
    const VPC = PrivateZone ? { VPCRegion: REGION, VPCId: 'vpc-1' } : undefined
    const input = {
      Name,
      CallerReference: `${Name}-${PrivateZone}`,
      VPC,
      HostedZoneConfig: { PrivateZone, Comment: 'test' },
    }
    return (await this.route53.createHostedZone(input)).HostedZone.Id
  }

  async cnames(HostedZoneId) {
    const { ResourceRecordSets } = await this.route53.listResourceRecordSets({ HostedZoneId })
    return ResourceRecordSets.filter(({ Type }) => Type === 'CNAME')
  }

  async #relay(incoming, response) {
    const { method, url, headers } = incoming
    const body = await text(incoming)
    const target = headers['x-amz-target']?.split('.')[1]
    const operation = target ?? `${method} ${url}`
    this.calls.push({ operation, input: target ? JSON.parse(body) : body })
    const fault = this.faults.find(({ match, times = 1 }) => times > 0 && match.test(operation))
    if (fault?.times) fault.times--
    if (fault?.reply !== undefined) return response.writeHead(200).end(fault.reply)
    if (fault?.error) {
      const { error, message = 'injected' } = fault
      const xml = `<ErrorResponse><Error><Code>${error}</Code><Message>${message}</Message></Error></ErrorResponse>`
      return response.writeHead(400).end(target ? JSON.stringify({ __type: error, message }) : xml)
    }
    const reply = await request(`${this.moto.endpoint}${url}`, { method, headers, body: body || undefined })
    const answer = await reply.body.text()
    if (fault?.loseReply) return response.destroy()
    response.writeHead(reply.statusCode).end(target && reply.statusCode === 200 ? this.#overlaid(answer) : answer)
  }

  #overlaid(answer) {
    const { Certificate, CertificateSummaryList, ...rest } = JSON.parse(answer || '{}')
    const overlay = (one) => ({ ...one, Status: 'PENDING_VALIDATION', ...this.states.get(one.CertificateArn) })
    return JSON.stringify({
      ...rest,
      Certificate: Certificate && overlay(Certificate),
      CertificateSummaryList: this.lagging ? [] : CertificateSummaryList?.map(overlay),
    })
  }
}

export async function startAws(t) {
  const aws = await new Aws().start()
  t.teardown(() => aws.close())
  return aws
}
