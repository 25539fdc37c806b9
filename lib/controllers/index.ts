import type { z } from 'zod'
import type { AwsPermission, ControllerDefinition, ControllerModule, KubeObject, Problem } from '../contract/index.ts'
import { cloudflareTunnel } from './cloudflare-tunnel/index.ts'
import { dns } from './dns/index.ts'
import { managedCertificates } from './managed-certificate/index.ts'
import { nginxGateway } from './nginx-gateway/index.ts'
import { nginxIngress } from './nginx-ingress/index.ts'
import { ngrok } from './ngrok/index.ts'

/** The registry. A controller is named here and nowhere else outside its own folder. */
const REGISTRY = [cloudflareTunnel, managedCertificates, ngrok, nginxGateway, dns, nginxIngress] as const

type SectionSchemas = { [D in (typeof REGISTRY)[number] as D['name']]: z.ZodOptional<D['settings']> }

/** The controllers' part of a cluster's configuration. */
export const SECTIONS = Object.fromEntries(
  REGISTRY.map(({ name, settings }) => [name, settings.optional()]),
) as SectionSchemas
export type Sections = z.output<z.ZodObject<SectionSchemas>>

const DEFINITIONS: readonly ControllerDefinition<keyof Sections, unknown, Sections>[] = REGISTRY

const enabledBy = (sections: Sections) => DEFINITIONS.filter(({ name }) => sections[name])

export const modulesFor = (sections: Sections): ControllerModule[] =>
  enabledBy(sections).map((definition) => definition.configure(sections[definition.name], sections))

/** It needs no secret of those sections. */
export const problemsOf = (sections: Sections | undefined, object: KubeObject): Problem[] =>
  modulesFor(sections ?? {}).flatMap((module) => module.validate(object))

export const sectionsIn = (cluster: Sections): Sections =>
  Object.fromEntries(enabledBy(cluster).map(({ name }) => [name, cluster[name]]))

export const RESOURCE_TYPES = new Map(
  DEFINITIONS.flatMap(({ resourceTypes }) => resourceTypes).map((declared) => [declared.type, declared]),
)

export const CATALOGUES = DEFINITIONS.flatMap(({ problems }) => problems)

export const unmetNeeds = (sections: Sections) =>
  enabledBy(sections).flatMap((definition) => {
    const needs = definition.unmetNeeds?.(sections[definition.name], sections) ?? []
    return needs.map(({ field, message }) => ({ path: [definition.name, ...(field ? [field] : [])], message }))
  })

export const exclusiveResources = (sections: Sections) =>
  enabledBy(sections).flatMap((definition) => {
    const resource = definition.exclusiveResource?.(sections[definition.name])
    return resource ? [{ ...resource, controller: definition.name }] : []
  })

export const awsPermissionsFor = (clusters: Sections[], access: 'read' | 'write'): AwsPermission[] =>
  DEFINITIONS.flatMap((definition) => {
    const settings = clusters.map((sections) => sections[definition.name]).filter(Boolean)
    return definition.awsPermissions?.(settings, access, clusters) ?? []
  })
