// The ACME provider. Its certificates end in Secrets, not on load balancers, so it has keys of its own: trouble with it
// holds up no other provider.
import {
  kept,
  messageOf,
  type AccessRule,
  type Advice,
  type Context,
  type DesiredState,
  type Driver,
  type Kind,
  type Reader,
  type ResourceType,
  type Secrets,
  type View,
} from '../../../contract/index.ts'
import { allow, READ, WRITE } from '../../../kube/access.ts'
import { SECRET } from '../../../kube/kinds.ts'
import { AccountKey } from '../../../providers/acme/account-key.ts'
import { AcmeApi, BINDING_REQUIRED } from '../../../providers/acme/api.ts'
import { challengeDriver, challengeType } from '../../../providers/acme/challenge-driver.ts'
import { orderDriver, orderType } from '../../../providers/acme/order-driver.ts'
import { GATEWAY } from '../../../routes/gateway-api/kinds.ts'
import { all } from '../../../support/batches.ts'
import { unique } from '../../../support/collections.ts'
import { ACME_KEY, CERT_MANAGER_CERTIFICATE } from '../routing.ts'
import { certificateDriver, certificateType } from './certificate-driver.ts'
import { acmeState } from './desired-state.ts'
import { challengeHostFor, dnsAccessFor, type Sections } from './dns.ts'
import { keyDriver, keyType } from './key-driver.ts'
import { readingsOf } from './requests.ts'
import type { AcmeSettings } from './settings.ts'

export const ACME_TYPES: ResourceType[] = [keyType, orderType, challengeType, certificateType]

export const ACME_RULES: AccessRule[] = [
  allow(READ, GATEWAY),
  allow(READ, CERT_MANAGER_CERTIFICATE),
  allow(['get', ...WRITE], SECRET),
]

export interface AcmeProvider {
  drivers: Driver[]
  keys(kube: Reader): Promise<string[]>
  desiredState(namespace: string, view: View): Promise<DesiredState>
  /** Tries the authority and the DNS provider, and returns what would keep a first order from succeeding. */
  tryOut(context: Context): Promise<string[]>
}

/** `kind` is that of ManagedCertificates. */
export function acmeProvider(settings: AcmeSettings, kind: Kind, secrets: Secrets, sections: Sections): AcmeProvider {
  const api = new AcmeApi(settings, secrets)
  const host = challengeHostFor(dnsAccessFor(settings, sections), secrets)
  return {
    drivers: [keyDriver(secrets), orderDriver(api), challengeDriver(host, settings), certificateDriver(api, secrets)],
    async keys(kube) {
      const objects = (await all([kube.list(GATEWAY), kube.list(kind)])).flat()
      const concerned = readingsOf(objects, settings)
      return unique(concerned.map(({ object }) => ACME_KEY + (object.metadata.namespace ?? '')))
    },
    desiredState: (namespace, view) => acmeState(namespace, view, { settings, kind }),
    async tryOut(context) {
      try {
        const { meta } = await api.readDirectory(context)
        await host.zoneOf(context, settings.domains[0] ?? '')
        return meta?.externalAccountRequired && !settings.externalAccount ? [BINDING_REQUIRED] : []
      } catch (error) {
        return [`No ACME certificate could be ordered: ${messageOf(error)}`]
      }
    },
  }
}

/** Taking the provider out of the configuration deletes nothing. */
export const withoutAcme = ({ records }: View): DesiredState => ({
  resources: ACME_TYPES.flatMap(({ type }) => records.ofType(type)).map(kept),
})

export async function adviseOnAcme({ accountKey, directory }: AcmeSettings, secrets: Secrets): Promise<Advice[]> {
  const check = 'ACME account'
  try {
    const { jwk } = new AccountKey(await secrets.read(accountKey))
    return [{ check, detail: `has an ${jwk.kty ?? ''} key, for ${directory}` }]
  } catch (error) {
    const fix = 'make one with: openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out acme.pem'
    return [{ check, detail: messageOf(error), fix }]
  }
}
