// The one place that decides whether a host is up: from its chains, the probes' findings and the time.
import { PENDING, STAGES, type Cause, type Link, type LinkState, type Stage } from '../contract/index.ts'
import type { Examination, Finding, StoredChain } from '../state/hosts.ts'
import { groupBy, unique } from '../support/collections.ts'
import { counted, sentence } from '../support/text.ts'
import { DAY, HOUR, MINUTE, timestamp } from '../support/time.ts'
import { HEALTHS, type Health, type Host, type HostCause, type HostStep } from './host.ts'
import { isRunner } from './indexing.ts'
import { probeId } from './probing.ts'

/** How long a host may wait before it is failing. Google takes up to an hour and a half to issue a certificate. */
const PATIENCE = { time: 10 * MINUTE, words: '10 minutes' }
const CERTIFICATE_PATIENCE = { time: 2 * HOUR, words: '2 hours' }
/** A host can have any number of routes. Those that are in trouble are kept. */
const MOST_STEPS = 50

/** For a cause that brings no fix of its own. */
const FIXES: Record<Stage, string> = {
  object: 'Correct the object, and apply it again',
  policy: 'Correct the policy or the reference to it',
  backend: 'Correct the Service or the reference to it',
  workload: 'Find out why its pods are not ready, with "kubectl describe" and "kubectl logs"',
  tunnel: "Check the connector's pods, and that they can reach Cloudflare",
  route: 'Run "gatehouse doctor" to check the provider',
  dns: 'Run "gatehouse doctor" to check the provider',
  certificate: 'Check that the DNS records of the host lead to its load balancer',
}

/** A chain, with the key that stored it and what that controller's last resync found. */
export interface Evidence {
  key: string
  chain: StoredChain
  examination?: Examination
  /** Why that is too old to rely on. */
  stale?: string
}

/** A link after the verdict on it. `state` is what it was before patience and memory were applied. */
interface Judged extends Link {
  key: string
  health: Health
  outdated?: boolean
  unverified?: string
  since?: number
}

function findingOn({ probe, state }: Link, examination: Examination | undefined): Finding | undefined {
  const finding = probe && examination?.findings[probeId(probe)]
  if (!finding || finding.at < (probe.after ?? 0)) return undefined
  return state === 'ready' || (finding.state === 'failing' && state !== 'failing') ? finding : undefined
}

function expiryOf({ expiresAt, name }: Link, now: number): Cause | undefined {
  if (expiresAt === undefined || expiresAt > now) return undefined
  const message = `The certificate ${name} expired at ${timestamp(expiresAt)}`
  return { code: 'CertificateExpired', message, fix: 'Renew or replace the certificate' }
}

const overdue = (cause: Cause | undefined, { words }: typeof PATIENCE): Cause | undefined =>
  cause && { ...cause, message: `${sentence(cause.message)} That has lasted for over ${words}` }

function judge(link: Link, { chain, examination }: Evidence, now: number): Pick<Judged, 'health'> & Partial<Judged> {
  const { served, observed, since = now, links } = chain
  const expiry = link.state === 'leaving' ? undefined : expiryOf(link, now)
  if (expiry) return { health: 'failing', state: 'failing', cause: expiry, since: link.expiresAt }

  const finding = findingOn(link, examination)
  if (finding && finding.state !== 'unknown') {
    const isLate = finding.state === 'waiting' && finding.at - finding.since >= PATIENCE.time
    const cause = isLate ? overdue(finding.cause, PATIENCE) : finding.cause
    return { health: isLate ? 'failing' : finding.state, state: finding.state, cause, since: finding.since }
  }

  const { state } = link
  if (state === 'ready') return { health: 'ready', since: link.readyAt }
  if (state === 'failing' || state === 'leaving' || observed) return { health: state as Health, since }
  const stillServes = served && !links.some((other) => other.state === 'waiting' && !isRunner(other))
  if (state === 'refused')
    return stillServes ? { health: 'ready', outdated: true, since } : { health: 'failing', since }

  const awaitsCertificate = links.some((other) => other.stage === 'certificate' && other.state !== 'ready')
  const patience = awaitsCertificate ? CERTIFICATE_PATIENCE : PATIENCE
  const late = now - since >= patience.time && { cause: overdue(link.cause, patience) }
  if (state === 'updating' && served) return { health: 'ready', since, ...(late && { ...late, outdated: true }) }
  // What has served before is not being set up: it is down.
  return { health: served || late ? 'failing' : 'waiting', since, ...late }
}

function judged(evidence: Evidence, now: number): Judged[] {
  const { key, chain, examination, stale } = evidence
  return chain.links.map((link) => ({
    ...link,
    key,
    object: link.object ?? chain.object,
    unverified: link.probe && (stale ?? examination?.unknown[probeId(link.probe)]),
    ...judge(link, evidence, now),
  }))
}

/** A Domain or a listener alone answers no request. */
function unrouted(evidence: Evidence[], links: Judged[]): Judged[] {
  if (links.some(({ stage, health }) => stage === 'route' && health !== 'leaving')) return []
  return evidence.flatMap(({ key, chain: { host, object, unrouted: cause } }) =>
    cause
      ? { stage: 'route', label: 'Route', name: host, state: 'waiting', health: 'failing', key, object, cause }
      : [],
  )
}

const STATES: LinkState[] = ['failing', 'refused', 'waiting', 'updating', 'ready', 'leaving']

/** The worst first, and of those, the one that the others follow from. */
const byBlame = (a: Judged, b: Judged): number =>
  HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health) ||
  STATES.indexOf(a.state) - STATES.indexOf(b.state) ||
  Number(a.cause?.code === PENDING) - Number(b.cause?.code === PENDING) ||
  byStage(a, b)

const byStage = (a: Judged, b: Judged): number => STAGES.indexOf(a.stage) - STAGES.indexOf(b.stage)

const causeOf = (link: Judged | undefined): HostCause | undefined =>
  link?.cause && { ...link.cause, fix: link.cause.fix ?? FIXES[link.stage], stage: link.stage, object: link.object }

function labelOf({ label, expiresAt }: Judged, now: number): string {
  if (expiresAt === undefined) return label
  if (expiresAt <= now) return `${label}, expired`
  const days = Math.floor((expiresAt - now) / DAY)
  return `${label}, expires ${days > 0 ? `in ${counted(days, 'day')}` : 'within a day'}`
}

function stepOf(link: Judged, now: number): HostStep {
  const { stage, name, health, cause, object, outdated, unverified, since, retryAt, purgeAt, expiresAt } = link
  const fix = health === 'failing' || outdated ? causeOf(link)?.fix : cause?.fix
  return {
    ...{ stage, label: labelOf(link, now), name, health, problem: cause?.message, fix, object },
    ...{ outdated, unverified, since, retryAt, purgeAt, expiresAt },
  }
}

function resourceOf(link: Judged, now: number): Host['links'] {
  const { key, type, name, health, cause, readyAt, retryAt, purgeAt } = link
  const stage = link.stage === 'dns' || link.stage === 'certificate' ? link.stage : 'route'
  const times = { since: readyAt, retryAt, purgeAt }
  return type ? [{ stage, key, type, name, label: labelOf(link, now), health, problem: cause?.message, ...times }] : []
}

/** The objects of a host share its connector and its DNS record. Each is shown once, as it is at its worst. */
function distinct(worstFirst: Judged[]): Judged[] {
  const identity = ({ stage, label, name, cause }: Judged) => [stage, label, name, cause?.message].join(' ')
  const firsts = [...groupBy(worstFirst, identity).values()].flatMap((alike) => alike.slice(0, 1))
  return firsts.slice(0, MOST_STEPS).sort(byStage)
}

export function verdictOn(cluster: string, host: string, evidence: Evidence[], now: number): Host {
  const own = evidence.flatMap((one) => judged(one, now))
  const links = [...own, ...unrouted(evidence, own)].sort(byBlame)
  const [worst] = links
  const health = worst?.health ?? 'ready'
  const blamed = health === 'ready' ? undefined : worst
  const shown = distinct(links)
  const objects = [...groupBy(evidence, ({ chain }) => chain.object)].flatMap(([name, of]) =>
    name ? { name, warnings: unique(of.flatMap(({ chain }) => chain.warnings ?? [])) } : [],
  )
  return {
    ...{ cluster, host, health, cause: causeOf(blamed), since: blamed?.since },
    outdated: causeOf(links.find(({ outdated }) => outdated)),
    unverified: links.find(({ unverified }) => unverified)?.unverified,
    objects: objects.sort((a, b) => Number(b.name === blamed?.object) - Number(a.name === blamed?.object)),
    chain: shown.map((link) => stepOf(link, now)),
    links: shown.flatMap((link) => resourceOf(link, now)),
  }
}
