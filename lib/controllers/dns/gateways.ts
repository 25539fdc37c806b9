// What the cluster's Gateways ask of DNS.
import { isIP } from 'node:net'
import { placeOf, type Reader } from '../../contract/index.ts'
import { canonicalAddress } from '../../providers/address.ts'
import { isTunnelHost } from '../../providers/cloudflare/tunnel-driver.ts'
import {
  addressesOfGateway,
  BY_DNS,
  exposedHosts,
  exposureOf,
  mayBeExposedBy,
  type ExposedHost,
  type ServedGateways,
} from '../../routes/gateway-api/exposure.ts'
import type { Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY } from '../../routes/gateway-api/kinds.ts'
import { objectsIn } from '../../routes/gateway-api/spec.ts'
import { all } from '../../support/batches.ts'
import { compareText, unique } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { OBJECT_NAME } from '../../support/names.ts'

/** One route's wish for one host, through one Gateway. */
export interface Claim extends ExposedHost {
  gateway: Gateway
  /** The Gateway's. Empty while it has none. */
  addresses: string[]
}

export interface Exposure {
  /** Those of the oldest route first. */
  claims: Claim[]
  /** The Gateways, by `namespace/name`, whose last edit was refused. They serve as before, and lose no record. */
  frozen: Set<string>
}

/** A name has either addresses or one CNAME. A Gateway that has just left the tunnel still shows the tunnel's name. */
export function addressesOf(gateway: Gateway): string[] {
  const values = unique(addressesOfGateway(gateway).map(({ value }) => canonicalAddress(value)))
  const ips = values.sort(compareText).filter((value) => isIP(value))
  const hostnames = values.filter((value) => OBJECT_NAME.test(value) && !isTunnelHost(value))
  return ips.length > 0 ? ips : hostnames.slice(0, 1)
}

const isRefused = ({ status }: Gateway): boolean =>
  objectsIn(status?.conditions).some((it) => it.type === 'Accepted' && it.status === 'False')

export async function readExposure(kube: Reader, served: ServedGateways): Promise<Exposure> {
  const annotated = (await kube.list<Gateway>(GATEWAY)).filter((gateway) => mayBeExposedBy(BY_DNS, gateway, served))
  const read = await all(
    annotated.sort(oldestFirst).map(async (gateway) => {
      // Any other value is a mistake, which the Gateway's controller reports.
      const hosts = exposureOf(gateway) === BY_DNS ? await exposedHosts(kube, gateway, served) : undefined
      return { gateway, hosts, addresses: addressesOf(gateway) }
    }),
  )
  const frozen = read.filter(({ gateway, hosts, addresses }) => !hosts || (isRefused(gateway) && addresses.length > 0))
  return {
    claims: read
      .flatMap(({ hosts = [], ...through }) => hosts.map((host) => ({ ...host, ...through })))
      .sort((a, b) => oldestFirst(a.route, b.route)),
    frozen: new Set(frozen.map(({ gateway }) => placeOf(gateway.metadata))),
  }
}
