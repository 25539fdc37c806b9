// An endpoint in front of moto that lets through only what the caller's role in the template allows.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { request } from 'undici'
import { ACCOUNT, REGION } from '../../../infra/sandbox/lambda/events.ts'

const PSEUDO = { 'AWS::Partition': 'aws', 'AWS::AccountId': ACCOUNT, 'AWS::Region': REGION }
const own = (service, resource) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`

/** Here a queue is named after its logical ID. */
export function resolved(value) {
  if (value['Fn::Sub']) return value['Fn::Sub'].replace(/\$\{(.+?)\}/g, (_, name) => PSEUDO[name])
  return value['Fn::GetAtt'] ? own('sqs', value['Fn::GetAtt'][0]) : value
}

/** A role's inline policy, then its managed ones. */
export function policiesOf({ Resources }, name) {
  const { Policies, ManagedPolicyArns = [] } = Resources[`${name[0].toUpperCase()}${name.slice(1)}Role`].Properties
  const managed = ManagedPolicyArns.map(({ Ref }) => Resources[Ref].Properties)
  return [...Policies, ...managed].map(({ PolicyDocument }) => PolicyDocument)
}

export const statementsOf = (template, name) => policiesOf(template, name).flatMap(({ Statement }) => Statement)

const like = (pattern, value) => new RegExp(`^${pattern.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')}$`).test(value)

/** Only the operators that the template uses. A key that the request lacks fails them all. */
const holds = (conditions = {}, keys = {}) =>
  Object.entries(conditions).every(([operator, tests]) =>
    Object.entries(tests).every(([key, patterns]) => {
      if (!/^(ForAllValues:)?String(Like|Equals)$/.test(operator)) throw new Error(`Unknown operator ${operator}`)
      return keys[key]?.every((value) => [patterns].flat().some((pattern) => like(pattern, value)))
    }),
  )

export function isAllowed(statements, { action, resource, keys }) {
  const matching = statements.filter(
    ({ Action, Resource, Condition }) =>
      Action.includes(action) && Resource.some((arn) => like(resolved(arn), resource)) && holds(Condition, keys),
  )
  return matching.length > 0 && matching.every(({ Effect }) => Effect === 'Allow')
}

function ofRoute53({ method, url }, body) {
  const [, zone] = /hostedzone\/(\w+)\/rrset/.exec(url) ?? []
  if (!zone)
    return { action: /\/hostedzone\/?(\?|$)/.test(url) ? 'ListHostedZones' : `${method} ${url}`, resource: '*' }
  const types = [...body.matchAll(/<Type>(\w+)</g)].map(([, type]) => type)
  return {
    action: method === 'GET' ? 'ListResourceRecordSets' : 'ChangeResourceRecordSets',
    resource: `arn:aws:route53:::hostedzone/${zone}`,
    keys: { 'route53:ChangeResourceRecordSetsRecordTypes': types },
  }
}

/** What IAM would be asked about a request. */
function question(service, incoming, body) {
  if (service === 'route53') return ofRoute53(incoming, body)
  if (service === 'eks')
    return { action: 'DescribeCluster', resource: own('eks', incoming.url.replace('/clusters', 'cluster')) }
  const action = incoming.headers['x-amz-target'].split('.').at(-1)
  const input = JSON.parse(body)
  if (service === 'sqs')
    return { action: action.replace(/Batch$/, ''), resource: own('sqs', input.QueueUrl.split('/').at(-1)) }
  if (service === 'ssm') return { action, resource: own('ssm', `parameter${input.Name}`) }
  if (service === 'acm') {
    // A request that carries tags needs the right to add them, too.
    const also = input.Tags && { action: 'acm:AddTagsToCertificate', resource: own('acm', 'certificate/*') }
    return { action, resource: input.CertificateArn ?? '*', also }
  }
  const partition = (input.Key ?? input.Item)?.pk ?? input.ExpressionAttributeValues?.[':pk']
  return {
    action,
    resource: own(service, `table/${input.TableName ?? Object.keys(input.RequestItems)[0]}`),
    keys: partition && { 'dynamodb:LeadingKeys': [partition.S] },
  }
}

/** The access key says which function calls. `clusters` are the EKS clusters there are, as `DescribeCluster` has them. */
export async function startGate(template, upstream, clusters = {}) {
  const calls = []
  // moto checks a condition and then writes, with no lock between the two.
  let turn = Promise.resolve()
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming).catch(() => undefined)
    if (body === undefined) return
    const [, caller, region, service] = /Credential=(\w+)\/\d+\/([\w-]+)\/(\w+)/.exec(incoming.headers.authorization)
    const { action, resource, keys, also } = question(service, incoming, body)
    const asked = { action: `${service}:${action}`, resource, keys: { ...keys, 'aws:RequestedRegion': [region] } }
    const allowed = [asked, also ?? asked].every((one) => isAllowed(statementsOf(template, caller), one))
    calls.push({ caller, action: asked.action, resource, allowed })
    if (!allowed) return response.writeHead(403).end('{"__type":"AccessDeniedException"}')
    if (service === 'eks') return response.end(JSON.stringify({ cluster: clusters[incoming.url.split('/').at(-1)] }))
    const headers = { ...incoming.headers, host: undefined }
    turn = turn
      .then(async () => {
        const reply = await request(`${upstream}${incoming.url}`, {
          method: incoming.method,
          headers,
          body: body || undefined,
        })
        response.writeHead(reply.statusCode, reply.headers).end(await reply.body.text())
      })
      .catch(() => response.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    calls,
    endpoint: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  }
}
