/** What a listener or a route without a hostname has. */
export const ANY_HOST = '*'

/** A wildcard stands for one or more labels, so it does not cover its own domain. */
const covers = (wider: string, host: string): boolean =>
  wider === host || (wider.startsWith('*') && host.endsWith(wider.slice(1)))

/** The hostnames that a route has on a listener: the narrower of each pair that overlaps. */
export function intersect(listener: string, route: string[]): string[] {
  if (route.length === 0) return [listener]
  return route.flatMap((host) => (covers(listener, host) ? host : covers(host, listener) ? listener : []))
}
