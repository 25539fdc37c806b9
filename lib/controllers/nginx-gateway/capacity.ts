import { placeOf, type KubeObject, type Problem } from '../../contract/index.ts'
import { isValid } from '../../routes/gateway-api/listeners.ts'
import { hostsIn } from '../../routes/problems.ts'
import { MOST_BYTES, TooLarge } from './children/configuration.ts'
import { Blocks } from './nginx/blocks.ts'
import { gatewayProblem } from './problems.ts'
import { refused, type Route } from './routes.ts'

/** A route beyond this gives way before any other. */
const OVERSIZED = MOST_BYTES / 16

function tooLarge({ object }: Route): Problem {
  const message = `With this route, nginx's configuration would exceed a ConfigMap's ${MOST_BYTES} bytes. Make it smaller, or move it to another Gateway`
  return gatewayProblem('RouteTooLarge', object, message)
}

/** What to tell the Gateway's owner, if any route was refused for lack of room. */
export function overflow(gateway: KubeObject, routes: Route[]): Problem | undefined {
  const left = routes.filter(({ attachments }) => attachments.some(({ refusal }) => refusal?.code === 'RouteTooLarge'))
  if (left.length === 0) return undefined
  const names = left.map(({ object }) => placeOf(object.metadata)).join(', ')
  const message = `A ConfigMap holds ${MOST_BYTES} bytes, which leaves no room for the HTTPRoutes ${names}`
  return gatewayProblem('ConfigurationTooLarge', gateway, message, {
    hosts: left.flatMap(({ object }) => hostsIn(object)),
  })
}

function lengthOf(blocks: string[][]): number {
  const distinct = new Blocks()
  for (const lines of blocks) distinct.add(lines)
  return distinct
    .all()
    .flat()
    .reduce((sum, line) => sum + line.length, 0)
}

/** The least that a route takes of the configuration. Rendering it to find out could take gigabytes. */
function sizeOf({ attachments, choices }: Route) {
  const served = attachments.flatMap(({ to }) => to).filter(({ listener }) => isValid(listener))
  const listeners = new Map(served.map(({ listener, hosts }) => [listener, new Set(hosts).size]))
  const hosts = [...listeners.values()].reduce((sum, count) => sum + count, 0)
  const matches = hosts * choices.reduce((sum, { pattern }) => sum + pattern.length, 0)
  return { matches, whole: matches + listeners.size * lengthOf(choices.flatMap(({ locations }) => locations)) }
}

/** The order in which routes give way: the oversized from the largest, then all from the youngest. */
function cutsIn(routes: Route[]) {
  const youngestFirst = routes
    .map((route) => ({ route, ...sizeOf(route) }))
    .filter(({ whole }) => whole > 0)
    .reverse()
  const oversized = youngestFirst.filter(({ whole }) => whole > OVERSIZED).sort((a, b) => b.whole - a.whole)
  return {
    cuts: [
      ...oversized.map(({ route, matches }) => ({ route, failing: matches > OVERSIZED ? [] : route.choices })),
      ...youngestFirst.map(({ route }) => ({ route, failing: [] })),
    ],
    hopeless: oversized.filter(({ whole }) => whole > MOST_BYTES).length,
  }
}

function unlessTooLarge(error: unknown): undefined {
  if (!(error instanceof TooLarge)) throw error
}

/**
 * Builds with as few routes refused as it takes, and never one that is serving: without those there is no
 * configuration as good as the last, so it throws `TooLarge`. Routes come oldest first.
 */
export async function withinCapacity<Built>(
  all: Route[],
  isServing: (route: Route) => boolean,
  build: (routes: Route[]) => Promise<Built>,
): Promise<{ routes: Route[]; built: Built }> {
  const fits = all.every((route) => sizeOf(route).whole <= MOST_BYTES) && (await build(all).catch(unlessTooLarge))
  if (fits) return { routes: all, built: fits }

  const grown = all.find((route) => isServing(route) && sizeOf(route).whole > MOST_BYTES)
  if (grown)
    throw new TooLarge(`The HTTPRoute ${placeOf(grown.object.metadata)} alone would take more than a ConfigMap holds`)
  const { cuts, hopeless } = cutsIn(all.filter((route) => !isServing(route)))
  async function attempt(count: number) {
    const cut = new Map(
      cuts.slice(0, count).map(({ route, failing }) => [route, refused(route, tooLarge(route), failing)]),
    )
    const routes = all.map((route) => cut.get(route) ?? route)
    return { routes, built: await build(routes) }
  }
  const ifItFits = (count: number) => attempt(count).catch(unlessTooLarge)

  const whole = hopeless > 0 && (await ifItFits(hopeless))
  if (whole) return whole
  let [tooFew, enough] = [hopeless, cuts.length]
  let best = await attempt(enough)
  while (enough - tooFew > 1) {
    const count = Math.floor((tooFew + enough) / 2)
    const fitting = await ifItFits(count)
    if (fitting) [best, enough] = [fitting, count]
    else tooFew = count
  }
  return best
}
