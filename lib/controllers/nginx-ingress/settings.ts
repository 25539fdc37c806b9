import { z } from 'zod'
import { dnsLabel, section } from '../../config/values.ts'
import { REPOSITORY } from '../../support/images.ts'

/** Where NGINX publishes the Ingress Controller. */
const NGINX_REPOSITORIES = [
  'nginx/nginx-ingress',
  'ghcr.io/nginx/kubernetes-ingress',
  'ghcr.io/nginxinc/kubernetes-ingress',
  'public.ecr.aws/nginx/nginx-ingress',
  'quay.io/nginx/nginx-ingress',
  'private-registry.nginx.com/*',
]

const repository = z
  .string()
  .regex(
    new RegExp(`^${REPOSITORY}(/\\*)?$`),
    'expected a repository without a tag, such as registry.example.com/nginx-ingress or registry.example.com/edge/*',
  )

export const settingsSchema = section(
  {
    /** Whoever may create the resource in one of these can read every Secret of the cluster. */
    namespaces: z.array(dnsLabel).default([]),
    imageRepositories: z.array(repository).default(NGINX_REPOSITORIES),
    /** NGINX Plus makes a Service for zone synchronisation, and for that needs to write Services everywhere. */
    zoneSync: z.boolean().default(false),
  },
  ['ca5c10a7.nginx.org'],
)

export type Settings = z.output<typeof settingsSchema>
