import type { KubeObject, Outputs, Resource } from '../../../contract/index.ts'
import { SERVICE } from '../../../kube/kinds.ts'
import type { Service } from '../../../kube/objects.ts'
import { unique } from '../../../support/collections.ts'
import { readinessOf, type ProxySpec } from '../proxy-schema.ts'
import type { Port } from '../site.ts'
import { portName, type Family } from './family.ts'
import { patched } from './patches.ts'

/** The most that a Gateway's status holds. */
const MOST_ADDRESSES = 16

const FAMILIES = {
  dual: { ipFamilyPolicy: 'PreferDualStack' },
  ipv4: { ipFamilyPolicy: 'SingleStack', ipFamilies: ['IPv4'] },
  ipv6: { ipFamilyPolicy: 'SingleStack', ipFamilies: ['IPv6'] },
}

function addressesOf(live: KubeObject): Outputs {
  const { spec, status } = live as Service
  const balanced = spec?.type === 'LoadBalancer'
  const ingress = balanced ? (status?.loadBalancer?.ingress ?? []) : []
  const ips = [...(balanced ? ingress.map(({ ip }) => ip) : [spec?.clusterIP]), ...(spec?.externalIPs ?? [])]
  const addresses = [
    ...unique(ips).map((value) => ({ type: 'IPAddress', value })),
    ...ingress.map(({ ip, hostname }) => ({ type: 'Hostname', value: ip ? undefined : hostname })),
  ]
  return { addresses: addresses.filter(({ value }) => value && value !== 'None').slice(0, MOST_ADDRESSES) }
}

export function service(family: Family, proxy: ProxySpec, listenerPorts: Port[], externalIPs: string[]): Resource {
  const {
    type = 'LoadBalancer',
    externalTrafficPolicy = 'Local',
    nodePorts,
    patches,
    ...balancer
  } = proxy.kubernetes?.service ?? {}
  const readiness = readinessOf(proxy)
  const ports = [
    ...listenerPorts.map((port) => ({ ...port, name: portName(port) })),
    ...(readiness.expose ? [{ name: 'health', port: readiness.port, protocol: 'TCP' }] : []),
  ].map(({ name, port, protocol }) => {
    const nodePort =
      type === 'ClusterIP' ? undefined : nodePorts?.find(({ listenerPort }) => listenerPort === port)?.port
    return { name, port, targetPort: port, protocol, nodePort }
  })
  const spec = {
    type,
    ports,
    selector: family.selector,
    ...FAMILIES[proxy.ipFamily ?? 'dual'],
    ...(externalIPs.length > 0 && { externalIPs }),
    ...((type !== 'ClusterIP' || externalIPs.length > 0) && { externalTrafficPolicy }),
    ...(type === 'LoadBalancer' && balancer),
  }
  const fixed = { metadata: { labels: family.selector }, spec: { selector: family.selector } }
  const manifest = patched({ metadata: family.metadata(family.serviceName), spec }, patches, fixed)
  return family.child(SERVICE, manifest, { outputs: addressesOf })
}
