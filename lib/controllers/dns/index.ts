import type { Controller, ControllerDefinition, Installation, Site } from '../../contract/index.ts'
import { allow, READ } from '../../kube/access.ts'
import { NAMESPACE } from '../../kube/kinds.ts'
import { addressDriver } from '../../providers/address-driver.ts'
import { ADDRESS_TYPES } from '../../providers/address-ownership.ts'
import { route53AddressType } from '../../providers/aws/address-records.ts'
import { route53Permissions } from '../../providers/aws/permissions.ts'
import { cloudflareAddressType } from '../../providers/cloudflare/address-records.ts'
import { DNS_FINALIZER } from '../../routes/gateway-api/finalizers.ts'
import { GATEWAY, HTTP_ROUTE, ROUTE_KINDS } from '../../routes/gateway-api/kinds.ts'
import { desiredState } from './desired-state.ts'
import { DNS_PROBLEMS } from './problems.ts'
import { providersFor, usesRoute53 } from './providers.ts'
import { KEY, routing, SOURCES } from './routing.ts'
import { settingsSchema, unmetNeeds, type Sections, type Settings } from './settings.ts'
import { survey } from './survey.ts'

/** It reads the optional kinds only where the Gateway's controller serves them, and so with that one's rights. */
const INSTALLATION: Installation = {
  objects: [],
  clusterRules: [
    ...[GATEWAY, HTTP_ROUTE, NAMESPACE].map((kind) => allow(READ, kind)),
    ...ROUTE_KINDS.map((kind) => allow(['patch'], kind)),
  ],
  optionalKinds: SOURCES.filter((kind) => kind !== GATEWAY && kind !== HTTP_ROUTE),
}

function create(settings: Settings, sections: Sections, { secrets }: Site): Controller {
  const providers = providersFor(settings, sections, secrets)
  const [served, provider] = [sections.nginxGateway, providers[settings.provider]]
  if (!served || !provider) throw new Error('The dns section lacks what it borrows from the others')
  const setup = { settings, served, provider }
  return {
    drivers: Object.values(providers).map(addressDriver),
    finalizers: [DNS_FINALIZER],
    legacyLeases: settings.legacyLeases,
    selectedBy: [settings.provider, settings.domains.toSorted(), served.gatewayClass, served.controllerName],
    keys: () => Promise.resolve([KEY]),
    desiredState: (_key, view) => desiredState(view, setup),
    survey: (records, context) => survey(records, context, setup),
  }
}

/** Points the hosts of Gateways at their load balancers, in Cloudflare or Route 53. */
export const dns: ControllerDefinition<typeof routing.name, Settings, Sections> = {
  name: routing.name,
  settings: settingsSchema,
  problems: [DNS_PROBLEMS],
  resourceTypes: [cloudflareAddressType, route53AddressType],
  unmetNeeds,
  awsPermissions: (clusters, access) =>
    clusters.some(usesRoute53) ? route53Permissions(access, [...ADDRESS_TYPES, 'TXT']) : [],
  configure: (settings, sections) => ({
    routing,
    installation: () => INSTALLATION,
    // A route does not show by itself whether its Gateway is exposed.
    validate: () => [],
    create: (site) => create(settings, sections, site),
  }),
}
