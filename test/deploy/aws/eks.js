// What stands in front of an EKS API server: it checks the presigned URL in a token, as STS would.
import { createHash, createHmac } from 'node:crypto'
import { once } from 'node:events'
import { createServer, request } from 'node:https'

const hmac = (key, data) => createHmac('sha256', key).update(data).digest()
const sha256 = (data) => createHash('sha256').update(data).digest('hex')

/** The access key and time that a token was signed with, or `undefined` if it is not a valid one for the cluster. */
export function verifyToken(token, cluster, secretOf) {
  const [, encoded] = /^k8s-aws-v1\.([\w-]{1,4085})$/.exec(token) ?? []
  if (!encoded) return undefined
  const { host, searchParams } = new URL(Buffer.from(encoded, 'base64url').toString())
  const { 'X-Amz-Signature': signature, ...query } = Object.fromEntries(searchParams)
  const [accessKey, ...scope] = query['X-Amz-Credential'].split('/')
  const sorted = Object.keys(query)
    .sort()
    .map((name) => `${name}=${encodeURIComponent(query[name])}`)
  const canonical = [
    'GET',
    '/',
    sorted.join('&'),
    `host:${host}`,
    `x-k8s-aws-id:${cluster}`,
    '',
    'host;x-k8s-aws-id',
    sha256(''),
  ]
  const signed = ['AWS4-HMAC-SHA256', query['X-Amz-Date'], scope.join('/'), sha256(canonical.join('\n'))]
  const expected = hmac(scope.reduce(hmac, `AWS4${secretOf(accessKey)}`), signed.join('\n')).toString('hex')
  if (signature !== expected || query.Action !== 'GetCallerIdentity' || host !== `sts.${scope[1]}.amazonaws.com`)
    return undefined
  return { accessKey, signedAt: Date.parse(query['X-Amz-Date'].replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:')) }
}

/** Passes those whom `accepts` takes on to the real API server, with the rights of `token`. */
export async function startFront(plane, token, accepts) {
  const server = createServer(plane.tls, (incoming, response) => {
    if (!accepts(incoming.headers.authorization.replace('Bearer ', ''))) return response.writeHead(401).end()
    const headers = { ...incoming.headers, authorization: `Bearer ${token}` }
    const onward = request(
      `${plane.server}${incoming.url}`,
      { method: incoming.method, headers, ca: plane.tls.cert },
      (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    )
    incoming.pipe(onward).on('error', () => response.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const endpoint = `https://127.0.0.1:${server.address().port}`
  return {
    description: { endpoint, certificateAuthority: { data: btoa(plane.tls.cert) } },
    close: () => server.close().closeAllConnections(),
  }
}
