/** The source of a pattern for a repository, with or without its registry. */
export const REPOSITORY = String.raw`[a-z0-9][\w.-]*(:\d+(?=/))?(/[a-z0-9][\w.-]*)*`

/** An image reference without its tag and digest. */
export const repositoryOf = (image: string): string => image.replace(/@.*/, '').replace(/:[^/]*$/, '')

/** A first segment without a dot or a port is not a registry, and means Docker Hub. */
function qualified(repository: string): string {
  const full = /^(localhost|[^/]*[.:][^/]*)\//.test(repository) ? repository : `docker.io/${repository}`
  return full.replace(/^index\.docker\.io\//, 'docker.io/').replace(/^docker\.io\/(?=[^/*]+$)/, 'docker.io/library/')
}

/** A pattern is a whole repository, or ends in `/*` for everything below a path. */
export function isAllowedRepository(repository: string, patterns: string[]): boolean {
  const name = qualified(repository)
  return patterns
    .map(qualified)
    .some((pattern) => (pattern.endsWith('/*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern))
}
