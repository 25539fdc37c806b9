import { BlockList, isIP } from 'node:net'
import type { Problem } from '../../contract/index.ts'
import type { Gateway, GatewaySpec } from '../../routes/gateway-api/gateway-schema.ts'
import { gatewayProblem } from './problems.ts'

/** What the API server refuses as a Service's external IP: unspecified, loopback and link-local addresses. */
const SPECIAL = new BlockList()
for (const network of [
  '0.0.0.0/32',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '224.0.0.0/24',
  '::/127',
  'fe80::/10',
  'ff02::/16',
]) {
  const [address = '', bits] = network.split('/')
  SPECIAL.addSubnet(address, Number(bits), familyOf(address))
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 4 ? 'ipv4' : 'ipv6'
}

/** An address without a value asks for any, which is what a Gateway gets anyway. */
export function readAddresses(
  gateway: Gateway,
  { addresses = [] }: GatewaySpec,
): { externalIPs?: string[]; rejection?: Problem; obstacle?: Problem } {
  const details = { field: 'spec.addresses' }
  const other = addresses.find(({ type }) => type !== 'IPAddress')
  if (other) {
    const message = `An address of type ${other.type} is not supported`
    return { rejection: gatewayProblem('UnsupportedAddress', gateway, message, details) }
  }
  const externalIPs = addresses.flatMap(({ value }) => value || [])
  const bad = externalIPs.find((value) => !isIP(value) || SPECIAL.check(value, familyOf(value)))
  if (!bad) return { externalIPs }
  const message = `${bad} is not an IP address${isIP(bad) ? ' that a Service can have' : ''}`
  return { obstacle: gatewayProblem('AddressNotUsable', gateway, message, details) }
}
