import { Sha256 } from '@aws-crypto/sha256-js'
import { fromNodeProviderChain, fromTemporaryCredentials } from '@aws-sdk/credential-providers'
import { SignatureV4 } from '@smithy/signature-v4'
import { request } from 'undici'
import { z } from 'zod'
import { MANAGER, type Clock } from '../contract/index.ts'
import { awsSignIn, awsTransport } from '../support/agents.ts'
import { publicApis } from '../support/dispatchers.ts'
import { SECOND } from '../support/time.ts'
import { NoSuchCluster } from './api.ts'

const TIMEOUT = 10 * SECOND

export interface Eks {
  name: string
  region: string
  roleArn?: string
  baseUrl?: string
}

/** A cluster that is being created has neither an endpoint nor an authority. */
const description = z.object({
  cluster: z.object({
    name: z.string().optional(),
    endpoint: z.url({ protocol: /^https$/ }).nullish(),
    certificateAuthority: z.object({ data: z.base64().nullish() }).nullish(),
  }),
})

const refusal = z.object({ message: z.string() })

/** An EKS cluster as our IAM identity, or the role that it assumes, sees it. */
export class EksCluster {
  readonly #credentials: ReturnType<typeof fromTemporaryCredentials>

  constructor(
    private readonly eks: Eks,
    private readonly clock: Clock,
  ) {
    const masterCredentials = fromNodeProviderChain(awsSignIn(eks.region))
    this.#credentials = eks.roleArn
      ? fromTemporaryCredentials({
          masterCredentials,
          clientConfig: awsTransport(eks.region),
          params: { RoleArn: eks.roleArn, RoleSessionName: MANAGER },
        })
      : masterCredentials
  }

  /** A presigned `GetCallerIdentity` URL, which the cluster sends to STS to learn who we are. */
  async token(): Promise<string> {
    const hostname = this.#hostOf('sts')
    const { query } = await this.#signer('sts').presign(
      {
        ...{ method: 'GET', protocol: 'https:', hostname, path: '/' },
        query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
        headers: { host: hostname, 'x-k8s-aws-id': this.eks.name },
      },
      { expiresIn: 60, signingDate: new Date(this.clock.now()) },
    )
    const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>).toString()}`
    return `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`
  }

  /** `DescribeCluster`. One GET does not call for another SDK client in three bundles. */
  async describe(): Promise<{ server: string; ca: string }> {
    const { name, baseUrl = process.env.AWS_ENDPOINT_URL ?? `https://${this.#hostOf('eks')}` } = this.eks
    const url = new URL(`${baseUrl}/clusters/${name}`)
    const { protocol, hostname, host, pathname: path } = url
    const { headers } = await this.#signer('eks').sign({ method: 'GET', protocol, hostname, path, headers: { host } })
    const reply = await request(url, { headers, dispatcher: publicApis(), signal: AbortSignal.timeout(TIMEOUT) })
    const body: unknown = await reply.body.json().catch(() => undefined)
    if (reply.statusCode !== 200) {
      const message = refusal.safeParse(body).data?.message
      const why = `DescribeCluster answered ${reply.statusCode} ${message ?? ''}`.trim()
      // A 404 that is not in EKS's own words, such as a proxy's, says nothing about the cluster.
      throw reply.statusCode === 404 && message ? new NoSuchCluster(why) : new Error(why)
    }
    const cluster = description.safeParse(body).data?.cluster
    if (!cluster || (cluster.name ?? name) !== name) throw new Error('DescribeCluster got an unexpected reply')
    const [server, authority] = [cluster.endpoint, cluster.certificateAuthority?.data]
    if (!server || !authority) throw new Error('it has no endpoint yet')
    return { server, ca: Buffer.from(authority, 'base64').toString() }
  }

  #hostOf(service: string): string {
    const { region } = this.eks
    return `${service}.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`
  }

  #signer(service: string): SignatureV4 {
    return new SignatureV4({ service, region: this.eks.region, credentials: this.#credentials, sha256: Sha256 })
  }
}
