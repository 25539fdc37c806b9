// AuthenticationFilters: the password file behind each, and its status.
import { placeOf, refTo, type KubeObject, type Problem, type Reader, type Resource } from '../../../contract/index.ts'
import { entriesDriver } from '../../../kube/entries-driver.ts'
import { SECRET } from '../../../kube/kinds.ts'
import { secretValue, type Secret } from '../../../kube/objects.ts'
import { besideOthers, verdict } from '../../../routes/gateway-api/conditions.ts'
import type { OptionalKinds } from '../../../routes/gateway-api/optional-kinds.ts'
import { parsePolicy, statusTypeOf } from '../../../routes/gateway-api/policies.ts'
import type { Reporting } from '../../../routes/gateway-api/route-status.ts'
import { objectsIn, type Unread } from '../../../routes/gateway-api/spec.ts'
import { memoised } from '../../../support/collections.ts'
import type { Condition } from '../../../support/conditions.ts'
import { quote } from '../../../support/nginx.ts'
import { AUTHENTICATION_FILTER } from '../kinds.ts'
import type { Directives } from '../nginx/blocks.ts'
import { asRealm } from '../nginx/variables.ts'
import { gatewayProblem } from '../problems.ts'
import { authenticationSpec } from './schemas.ts'

interface ControllerStatus {
  controllerName: string
  conditions?: Condition[]
}

type FilterObject = Unread<{ controllers?: ControllerStatus[] }>

/** A tenant's file shares one Secret with every certificate of the Gateway. */
const LARGEST_FILE = 128 * 1024

export const authenticationStatusType = statusTypeOf(AUTHENTICATION_FILTER)

export const authenticationStatusDriver = entriesDriver<ControllerStatus, FilterObject>({
  of: authenticationStatusType,
  subresource: 'status',
  read: (filter) => objectsIn(filter.status?.controllers),
  write: (controllers) => ({ status: { controllers } }),
  identify: ({ controllerName }) => controllerName,
})

/** Never quotes the file. */
function passwordsIn(secret: Secret | undefined): { file: string } | string {
  if (!secret) return 'does not exist'
  const lines = (secretValue(secret, 'auth') ?? '').split('\n').map((line) => line.trim())
  const file = `${lines.filter((line) => /^[^#:]+:./.test(line)).join('\n')}\n`
  if (file.length > LARGEST_FILE) return `holds more than ${LARGEST_FILE} bytes`
  return file.trim() ? { file } : 'has no line of the form user:hash under the key auth'
}

async function directivesOf(kube: Reader, object: FilterObject): Promise<Directives | Problem> {
  const { spec, refusal } = parsePolicy(authenticationSpec, object)
  const invalid = (message: string, missing?: boolean) => gatewayProblem('InvalidFilter', object, message, { missing })
  if (!spec?.basic) return invalid(refusal?.message ?? '')
  const { realm, secretRef } = spec.basic
  const secret = await kube.get<Secret>(SECRET, object.metadata.namespace, secretRef.name)
  const passwords = passwordsIn(secret)
  if (typeof passwords === 'string') return invalid(`The Secret ${secretRef.name} ${passwords}`, !secret)
  return (shared) => [
    `auth_basic ${quote(asRealm(realm))};`,
    `auth_basic_user_file ${shared.file(passwords.file, 'htpasswd')};`,
  ]
}

/** The filters that one Gateway's routes name. */
export class AuthenticationFilters {
  readonly #read = new Map<string, Promise<Directives | string>>()
  readonly met = new Map<KubeObject, Problem | undefined>()

  constructor(
    private readonly kube: Reader,
    private readonly optional: OptionalKinds,
  ) {}

  /** A string says why the filter cannot be applied. */
  named(namespace: string | undefined, name: string): Promise<Directives | string> {
    return memoised(this.#read, placeOf({ namespace, name }), async () => {
      const skipped = await this.optional.whySkipped(AUTHENTICATION_FILTER)
      const listed = await this.optional.visible<FilterObject>(AUTHENTICATION_FILTER, { namespace })
      const object = listed.find(({ metadata }) => metadata.name === name)
      if (skipped || !object) return skipped ?? 'it does not exist'
      const result = await directivesOf(this.kube, object)
      this.met.set(object, 'code' in result ? result : undefined)
      return 'code' in result ? result.message : result
    })
  }

  statuses({ gateway, controllerName, now }: Reporting): Resource[] {
    return [...this.met].map(([object, problem]) => {
      const entries = objectsIn((object as FilterObject).status?.controllers)
      const previous = entries.find((entry) => entry.controllerName === controllerName)?.conditions
      const conditions = besideOthers([verdict('Accepted', 'The filter is accepted', problem)], previous, object, now)
      const spec = { entries: [{ controllerName, conditions }] }
      return {
        type: authenticationStatusType.type,
        name: placeOf(object.metadata),
        owner: refTo(gateway),
        spec,
        removal: 'delete',
      }
    })
  }
}
