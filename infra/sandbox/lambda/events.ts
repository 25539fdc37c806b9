// The events that AWS invokes the functions with, after its documentation.
export const ACCOUNT = '123456789012'
export const REGION = 'us-east-1'

interface Request {
  headers?: Record<string, string | undefined>
  body?: string | Buffer
  /** IAM has checked a signature. */
  signed?: boolean
}

/** The event of a function URL. */
export function urlEvent(method: string, url: string, { headers, body, signed }: Request = {}): object {
  const { pathname: path, search, searchParams } = new URL(url, 'https://function')
  const iam = { accessKey: 'AKIA', accountId: ACCOUNT, userArn: `arn:aws:iam::${ACCOUNT}:role/operator` }
  return {
    ...{ version: '2.0', routeKey: '$default', rawPath: path, rawQueryString: search.slice(1) },
    ...(search && { queryStringParameters: Object.fromEntries(searchParams) }),
    headers: { 'content-type': 'application/json', 'x-forwarded-proto': 'https', ...headers },
    requestContext: {
      stage: '$default',
      http: { method, path, sourceIp: '127.0.0.1' },
      ...(signed && { authorizer: { iam } }),
    },
    ...(body && { body: Buffer.from(body).toString('base64') }),
    isBase64Encoded: !!body,
  }
}

export const queueEvent = (messages: { MessageId: string; Body: string }[]): object => ({
  Records: messages.map(({ MessageId: messageId, Body: body }) => {
    return { messageId, body, eventSource: 'aws:sqs', awsRegion: REGION }
  }),
})

export const SCHEDULED = {
  version: '0',
  'detail-type': 'Scheduled Event',
  source: 'aws.events',
  region: REGION,
  detail: {},
}
