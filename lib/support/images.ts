import { canonicalHost } from './names.ts'

/** The source of a pattern for a repository, with or without its registry. */
export const REPOSITORY = String.raw`[a-zA-Z0-9][\w.-]*(:\d+(?=/))?(/[a-z0-9][\w.-]*)*`

/** An image reference without its tag and digest. */
export const repositoryOf = (image: string): string => image.replace(/@.*/, '').replace(/:[^/]*$/, '')

const DOCKER_HUB = ['docker.io', 'index.docker.io', 'registry-1.docker.io', 'registry.hub.docker.com']

/** A first segment with no dot, port or capital is not a registry, and means Docker Hub. */
const REGISTRY = /^(localhost|[^/]*[.:A-Z][^/]*)\/(.*)$/

/** A repository as it is compared: with its registry, in one spelling, and with no tag or digest. */
export const canonicalRepository = (image: string): string => qualified(repositoryOf(image))

function qualified(repository: string): string {
  const [, registry = 'docker.io', path = repository] = REGISTRY.exec(repository) ?? []
  const [name = '', port = '443'] = registry.split(/:(?=\d+$)/)
  const host = canonicalHost(name)
  if (port === '443' && DOCKER_HUB.includes(host)) return `docker.io/${/[/*]/.test(path) ? '' : 'library/'}${path}`
  // A host with no dot keeps its port, or it would read as a user of Docker Hub.
  return port === '443' && host.includes('.') ? `${host}/${path}` : `${host}:${port}/${path}`
}

/** A pattern is a whole repository, or ends in `/*` for everything below a path. */
export function isAllowedRepository(repository: string, patterns: string[]): boolean {
  const name = canonicalRepository(repository)
  return patterns
    .map(qualified)
    .some((pattern) => (pattern.endsWith('/*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern))
}
