import { placeOf, type KubeObject, type Problem } from '../../contract/index.ts'
import { isValid } from '../../routes/gateway-api/listeners.ts'
import { hostsIn } from '../../routes/problems.ts'
import { memoised } from '../../support/collections.ts'
import { TooLarge } from './children/configuration.ts'
import { Blocks } from './nginx/blocks.ts'
import { gatewayProblem } from './problems.ts'
import { refused, type Route } from './routes.ts'

/** The most that one route may take of the configuration. */
const LARGEST = 1024 * 1024
/** A route beyond this gives way before its ordinary neighbours. */
const OVERSIZED = LARGEST / 16

/** `serving` is in the last configuration as it is now, `edited` as it was before, and `new` not at all. */
export type Standing = 'serving' | 'edited' | 'new'

function tooLarge({ object }: Route): Problem {
  const message =
    "With this route, nginx's configuration would be too large. Make it smaller, or move it to another Gateway"
  return gatewayProblem('RouteTooLarge', object, message)
}

/** What to tell the Gateway's owner, if any route was refused for lack of room. */
export function overflow(gateway: KubeObject, routes: Route[]): Problem | undefined {
  const left = routes.filter(({ attachments }) => attachments.some(({ refusal }) => refusal?.code === 'RouteTooLarge'))
  if (left.length === 0) return undefined
  const names = left.map(({ object }) => placeOf(object.metadata)).join(', ')
  const message = `nginx's configuration has no room for the routes ${names}`
  return gatewayProblem('ConfigurationTooLarge', gateway, message, {
    hosts: left.flatMap(({ object }) => hostsIn(object)),
  })
}

/** About what a route takes of the configuration. Rendering it to find out could take gigabytes. */
function measure({ attachments, choices }: Route) {
  const served = attachments.flatMap(({ to }) => to).filter(({ listener }) => isValid(listener))
  const listeners = new Map(served.map(({ listener, hosts }) => [listener, new Set(hosts).size]))
  const hosts = [...listeners.values()].reduce((sum, count) => sum + count, 0)
  const matches = hosts * choices.reduce((sum, { pattern }) => sum + pattern.length, 0)
  const blocks = new Blocks()
  for (const { locations, shared } of choices) for (const own of [locations, shared]) blocks.include(own)
  const bodies = [...blocks.lines(), ...blocks.files.values()].reduce((sum, { length }) => sum + length, 0)
  return { matches, whole: matches + listeners.size * bodies, takesRoom: hosts > 0 }
}

const sizes = new WeakMap<Route, ReturnType<typeof measure>>()
const sizeOf = (route: Route) => memoised(sizes, route, () => measure(route))

/**
 * The order in which routes give way: those that are too large for any Gateway, the oversized that have changed, the
 * new from the youngest, and last the other oversized. An ordinary route that is serving never does.
 */
function cutsIn(routes: Route[], standingOf: (route: Route) => Standing) {
  const youngestFirst = routes
    .map((route) => ({ route, standing: standingOf(route), ...sizeOf(route) }))
    .filter(({ takesRoom }) => takesRoom)
    .reverse()
  const oversized = youngestFirst.filter(({ whole }) => whole > OVERSIZED).sort((a, b) => b.whole - a.whole)
  const [hopeless, tolerable] = [
    oversized.filter(({ whole }) => whole > LARGEST),
    oversized.filter(({ whole }) => whole <= LARGEST),
  ]
  const closed = (those: typeof oversized) =>
    those.map(({ route, matches }) => ({ route, failing: matches > OVERSIZED ? [] : route.choices }))
  return {
    cuts: [
      ...closed([...hopeless, ...tolerable.filter(({ standing }) => standing !== 'serving')]),
      ...youngestFirst.filter(({ standing }) => standing === 'new').map(({ route }) => ({ route, failing: [] })),
      ...closed(tolerable.filter(({ standing }) => standing === 'serving')),
    ],
    hopeless: hopeless.length,
  }
}

function unlessTooLarge(error: unknown): undefined {
  if (!(error instanceof TooLarge)) throw error
}

/**
 * Builds with as few routes refused as it takes. If the ordinary routes that are serving do not fit, there is no
 * configuration as good as the last, and it throws `TooLarge`. Routes come oldest first.
 */
export async function withinCapacity<Built>(
  all: Route[],
  standingOf: (route: Route) => Standing,
  build: (routes: Route[]) => Promise<Built>,
): Promise<{ routes: Route[]; built: Built }> {
  const fits = all.every((route) => sizeOf(route).whole <= LARGEST) && (await build(all).catch(unlessTooLarge))
  if (fits) return { routes: all, built: fits }

  const { cuts, hopeless } = cutsIn(all, standingOf)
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
