// Fits a role's statements into the policies that IAM allows it, with every resource still named.

export interface Statement {
  Effect: 'Allow' | 'Deny'
  Action: string[]
  Resource: (string | object)[]
  Condition?: object
}

/** In characters: all of a role's inline policies together, and each managed one. */
const INLINE_SIZE = 10_240
const MANAGED_SIZE = 6144
export const MOST_MANAGED = 10

/** Longer than the ARN of any queue or log group of ours. */
const ANY_ARN = 'x'.repeat(200)

export const policy = (Statement: object[]): object => ({ Version: '2012-10-17', Statement })

/** As IAM counts it, once CloudFormation has filled it in. */
function sizeOf(value: object | string): number {
  const filledIn = (_key: string, part: unknown): unknown => {
    if (typeof part !== 'object' || part === null) return part
    if ('Fn::GetAtt' in part) return ANY_ARN
    if (!('Fn::Sub' in part)) return part
    return String(part['Fn::Sub'])
      .replace('${AWS::Partition}', 'aws-us-gov')
      .replace('${AWS::AccountId}', '0'.repeat(12))
  }
  return JSON.stringify(value, filledIn).length
}

/** The statements of the inline policy, then those of each managed policy that the rest needs. */
export function spread(statements: Statement[]): [inline: Statement[], ...managed: Statement[][]] {
  let current: Statement[] = []
  const policies: [Statement[], ...Statement[][]] = [current]
  let room = INLINE_SIZE - sizeOf(policy([]))
  // Short statements go first, so that what every function needs stays in the role itself.
  const isLong = ({ Resource }: Statement) => Number(Resource.length > 10)
  for (const statement of [...statements].sort((a, b) => isLong(a) - isLong(b))) {
    const frame = sizeOf({ ...statement, Resource: [] }) + 1
    let part: Statement | undefined
    for (const resource of statement.Resource) {
      const size = sizeOf(resource) + 1
      if (room < size + (part ? 0 : frame)) {
        policies.push((current = []))
        room = MANAGED_SIZE - sizeOf(policy([]))
        part = undefined
      }
      if (!part) {
        current.push((part = { ...statement, Resource: [] }))
        room -= frame
      }
      part.Resource.push(resource)
      room -= size
    }
  }
  return policies
}
