import { messageOf, type Context, type Link, type Probe, type ProbeResult } from '../contract/index.ts'
import type { Examination, StoredChain } from '../state/hosts.ts'
import { all } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { oneLine } from '../support/text.ts'

export const probeId = ({ type, name }: NonNullable<Link['probe']>): string => `${type} ${name}`

export interface Probing {
  probes: Probe[]
  chains: StoredChain[]
  context: Context
  earlier?: Examination
  /** Why the cluster cannot be asked, if it cannot. */
  unreachable?: string
  printable(text: string): string
}

const unreadable = (message: string): ProbeResult => ({ state: 'unknown', cause: { code: 'Unreadable', message } })

async function run(probe: Probe, names: string[], { context, unreachable }: Probing): Promise<ProbeResult[]> {
  if (names.length === 0) return []
  if (unreachable && probe.scope === 'cluster') return names.map(() => unreadable(unreachable))
  return probe.examine(names, context).catch((error: unknown) => names.map(() => unreadable(messageOf(error))))
}

/** Runs the probes that the chains name. What cannot be read keeps its earlier finding: an error mends nothing. */
export async function probeHosts(probing: Probing): Promise<Pick<Examination, 'findings' | 'unknown'>> {
  const { probes, chains, earlier, context } = probing
  const at = context.now()
  const asked = chains.flatMap(({ links }) => links.flatMap(({ probe }) => probe ?? []))
  const found: Pick<Examination, 'findings' | 'unknown'> = { findings: {}, unknown: {} }
  function note(id: string, { state, cause }: ProbeResult): void {
    if (!cause) return
    const before = earlier?.findings[id]
    const message = oneLine(probing.printable(cause.message), 400)
    if (state === 'unknown') found.unknown[id] = message
    const since = before?.state === state ? before.since : at
    const finding = state === 'unknown' ? before : { state, cause: { ...cause, message }, since, at }
    if (finding) found.findings[id] = finding
  }
  await all(
    probes.map(async (probe) => {
      const names = unique(asked.filter(({ type }) => type === probe.type).map(({ name }) => name))
      const results = await run(probe, names, probing)
      results.forEach((result, i) => {
        note(probeId({ type: probe.type, name: names[i] ?? '' }), result)
      })
    }),
  )
  return found
}
