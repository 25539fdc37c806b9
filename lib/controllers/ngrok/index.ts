import type {
  Context,
  Controller,
  ControllerDefinition,
  DesiredState,
  Installation,
  Reader,
  Site,
  View,
} from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import { DEPLOYMENT, POD, SECRET, SERVICE } from '../../kube/kinds.ts'
import { objectDriver, objectType } from '../../kube/object-driver.ts'
import { addressDriver, addressType } from '../../providers/ngrok/address-driver.ts'
import { agentEndpointDriver, agentEndpointType } from '../../providers/ngrok/agent-endpoint-driver.ts'
import { ngrokApi } from '../../providers/ngrok/api.ts'
import { cloudEndpointDriver, cloudEndpointType } from '../../providers/ngrok/cloud-endpoint-driver.ts'
import { reservationDriver, reservationType } from '../../providers/ngrok/reservation-driver.ts'
import { BACKEND_RIGHTS, backendProbe } from '../../routes/backend-probe.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { agentEndpointState } from './agent-endpoint.ts'
import { cloudEndpointState } from './cloud-endpoint.ts'
import { crds, type CloudEndpoint } from './crds.ts'
import { domainObjectDriver, domainObjectType } from './domain-object-driver.ts'
import { domainState } from './domain.ts'
import type { Setup } from './endpoint.ts'
import { AGENT, CLOUD, DOMAIN, FINALIZERS, KINDS, POLICY } from './kinds.ts'
import { keysOfAgents, orphanedAgent } from './leftovers.ts'
import { migration, SURVEYED } from './migration.ts'
import { policyState } from './policy.ts'
import { NGROK_PROBLEMS } from './problems.ts'
import { INGRESSES, keyFor, objectOf, routing, translatingRouting } from './routing.ts'
import { settingsSchema, type Settings } from './settings.ts'
import { signsOfLife } from './signs-of-life.ts'
import { computedUrlDriver, computedUrlType } from './translation/computed-url.ts'
import { endpointObjectDriver, endpointObjectType } from './translation/endpoint-object-driver.ts'
import { translationInstallation, translationKeys } from './translation/index.ts'
import { ingressesState } from './translation/ingresses.ts'
import { TRANSLATION_PROBLEMS } from './translation/problems.ts'
import { isPinned, serviceState } from './translation/service.ts'
import { validate } from './validate.ts'

function installation(settings: Settings, namespace: string): Installation {
  const translation = settings.ingress && translationInstallation(settings.ingress)
  return {
    objects: [...crds(settings), ...(translation?.objects ?? [])],
    clusterRules: [
      ...[...KINDS, DEPLOYMENT].map((kind) => allow(READ, kind)),
      ...[DOMAIN, CLOUD, AGENT].map((kind) => allow(['patch'], kind)),
      ...KINDS.map((kind) => allow(['patch'], kind, { subresource: 'status' })),
      allow(settings.deleteUnusedDomains ? ['create', 'delete'] : ['create'], DOMAIN),
      allow(['get'], SECRET),
      ...SURVEYED.map((kind) => allow(['list'], kind)),
      ...(translation?.clusterRules ?? []),
    ],
    optional: [BACKEND_RIGHTS],
    namespaceRules: {
      [settings.agent.namespace ?? namespace]: [allow(WRITE, SECRET), allow(WRITE, DEPLOYMENT), allow(['list'], POD)],
    },
  }
}

async function keys(kube: Reader, { agentNamespace, settings }: Setup): Promise<string[]> {
  const ofKinds = KINDS.map(async (kind) => (await kube.list(kind)).map(({ metadata }) => keyFor(kind, metadata)))
  const translated = settings.ingress ? translationKeys(kube, settings.ingress) : []
  return unique((await all([...ofKinds, keysOfAgents(kube, agentNamespace), translated])).flat())
}

function desiredState(key: string, view: View, setup: Setup): Promise<DesiredState> {
  if (key === INGRESSES) return ingressesState(view, setup)
  const { kind, ...place } = objectOf(key)
  if (kind === SERVICE) return serviceState(view, place, setup)
  if (kind === DOMAIN) return domainState(view, place, setup.settings)
  if (kind === POLICY) return policyState(view, place)
  if (kind === CLOUD) return cloudEndpointState(view, place, setup)
  if (kind === AGENT) return agentEndpointState(view, place, setup)
  return Promise.resolve({ resources: [] })
}

async function idsOfOthers({ kube, key }: Context): Promise<string[]> {
  const own = keyFor(CLOUD, objectOf(key))
  const others = (await kube.list<CloudEndpoint>(CLOUD)).filter(({ metadata }) => keyFor(CLOUD, metadata) !== own)
  return others.flatMap(({ status }) => status?.id ?? [])
}

function create(settings: Settings, { namespace, secrets, softDeleteGrace }: Site): Controller {
  const api = ngrokApi(settings, secrets)
  const agentNamespace = settings.agent.namespace ?? namespace
  const setup = { settings, secrets, api, namespace, agentNamespace, softDeleteGrace }
  return {
    drivers: [
      reservationDriver(api),
      cloudEndpointDriver(api, idsOfOthers),
      agentEndpointDriver(api),
      addressDriver(api, isPinned),
      domainObjectDriver,
      endpointObjectDriver,
      computedUrlDriver,
      { ...objectDriver, listTagged: (_records, context) => orphanedAgent(context, setup.agentNamespace) },
    ],
    probes: [backendProbe],
    finalizers: FINALIZERS,
    legacyLeases: settings.legacyLeases,
    selectedBy: [agentNamespace, settings.deleteUnusedDomains, ...(settings.ingress ? [settings.ingress] : [])],
    keys: (kube) => keys(kube, setup),
    desiredState: (key, view) => desiredState(key, view, setup),
    signsOfLife: (records, context) => signsOfLife(records, context, api),
    migration: (records, context) => migration(records, context, setup),
  }
}

/** Publishes ngrok's endpoints and reserves their domains, in place of ngrok-operator. */
export const ngrok: ControllerDefinition<typeof routing.name, Settings> = {
  name: routing.name,
  settings: settingsSchema,
  problems: [NGROK_PROBLEMS, TRANSLATION_PROBLEMS],
  resourceTypes: [
    reservationType,
    addressType,
    cloudEndpointType,
    agentEndpointType,
    domainObjectType,
    endpointObjectType,
    computedUrlType,
    objectType,
  ],
  configure: (settings) => ({
    routing: settings.ingress ? translatingRouting : routing,
    installation: (namespace) => installation(settings, namespace),
    validate: (object) => validate(object, settings),
    create: (site) => create(settings, site),
  }),
}
