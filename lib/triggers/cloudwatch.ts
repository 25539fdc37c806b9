import { readAuditEvent } from './audit.ts'
import { BadDelivery, field, readEach, type Parsed } from './change.ts'
import { inflate, parseItem, parseJson } from './json.ts'

export const logGroupOf = (eksName: string): string => `/aws/eks/${eksName}/cluster`

export interface LogDelivery {
  logGroup: string
  read(cluster: string): Parsed
}

/** What a CloudWatch Logs subscription sends of an EKS log group. `undefined` for a probe, or another stream. */
export function openLogDelivery(event: unknown): LogDelivery | undefined {
  const data = field(field(event, 'awslogs'), 'data')
  if (typeof data !== 'string') throw new BadDelivery('Expected a CloudWatch Logs event, with "awslogs.data"')
  const payload = parseJson(inflate(Buffer.from(data, 'base64')).toString())
  if (field(payload, 'messageType') === 'CONTROL_MESSAGE') return undefined

  const [logGroup, stream, entries] = ['logGroup', 'logStream', 'logEvents'].map((name) => field(payload, name))
  if (typeof logGroup !== 'string' || typeof stream !== 'string' || !Array.isArray(entries))
    throw new BadDelivery('Expected log data, with "logGroup", "logStream" and "logEvents"')
  if (!stream.startsWith('kube-apiserver-audit')) return undefined
  return {
    logGroup,
    read: (cluster) => readEach(entries, (entry) => readAuditEvent(cluster, parseItem(field(entry, 'message')))),
  }
}
