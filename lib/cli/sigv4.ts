import { Sha256 } from '@aws-crypto/sha256-js'
import { fromNodeProviderChain } from '@aws-sdk/credential-providers'
import { SignatureV4 } from '@smithy/signature-v4'
import { messageOf } from '../contract/index.ts'
import { awsSignIn } from '../support/agents.ts'

/** Returns the headers that prove who is asking. */
export type Authorise = (method: string, url: URL, body?: string) => Promise<Record<string, string>>

/** Signs for a Lambda function URL, with whatever credentials the AWS CLI would use. */
export function signerFor(region: string): Authorise {
  const credentials = fromNodeProviderChain(awsSignIn(region))
  const signer = new SignatureV4({ service: 'lambda', region, credentials, sha256: Sha256 })
  return async (method, { protocol, hostname, host, pathname: path, searchParams }, body) => {
    const query = Object.fromEntries([...searchParams.keys()].map((name) => [name, searchParams.getAll(name)]))
    try {
      const signed = await signer.sign({ method, protocol, hostname, path, query, headers: { host }, body })
      // fetch sets the same host itself.
      const { host: _, ...headers } = signed.headers
      return headers
    } catch (cause) {
      throw new Error(`The request cannot be signed for AWS: ${messageOf(cause)}`, { cause })
    }
  }
}
