// What is wrong with a cluster itself, as opposed to one of its hosts.
import { groupBy, unique } from '../../../../support/collections.ts'
import type { ClusterStatus, Trouble } from '../replies.ts'
import { useScene } from '../scene.ts'
import { Banner, Fix } from './basics.tsx'

const STATES: Record<Trouble['code'], string> = {
  ClusterChanged: 'rebuilt or replaced',
  ClusterUnreachable: 'unreachable',
  ClusterRefuses: 'credential refused',
  NeverConnected: 'never connected',
  NeverResynced: 'never resynced',
  ResyncFailed: 'resync failed',
  ResyncOverdue: 'resync overdue',
  WatchBroken: 'watch broken',
  TriggerQuiet: 'trigger quiet',
  JobFailing: 'background job failing',
}

export const nameOfTrouble = ({ code }: Pick<Trouble, 'code'>): string => STATES[code]

/** Several controllers often have the same trouble, which is one banner. */
const bannersOf = ({ name, troubles }: ClusterStatus) =>
  [...groupBy(troubles, ({ code }) => code)].map(([code, alike]) => (
    <Banner key={`${name} ${code}`} tone="failing">
      <strong>
        Cluster {name}: {nameOfTrouble({ code })}
      </strong>
      {alike.map(({ message }) => (
        <p key={message}>{message}</p>
      ))}
      {unique(alike.map(({ fix }) => fix)).map((fix) => (
        <Fix key={fix}>{fix}</Fix>
      ))}
    </Banner>
  ))

/** Of every cluster on the screen, or only of the one that is named. */
export function Troubles({ of }: { of?: string }) {
  const { clusters } = useScene()
  return <>{clusters.filter(({ name }) => name === (of ?? name)).flatMap(bannersOf)}</>
}
