// Times are counted from the server's clock, since the browser's may be wrong.
import { SECOND } from '../../../../support/time.ts'
import { span } from '../format.ts'
import { useScene } from '../scene.ts'

function Moment({ time, children }: { time: number; children: string }) {
  const date = new Date(time)
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {children}
    </time>
  )
}

export function Ago({ time }: { time?: number }) {
  const { now } = useScene()
  if (time === undefined) return <span class="quiet">never</span>
  return <Moment time={time}>{now - time < SECOND ? 'just now' : `${span(now - time)} ago`}</Moment>
}

export function Due({ time }: { time: number }) {
  const { now } = useScene()
  return <Moment time={time}>{time - now < SECOND ? 'now' : `in ${span(time - now)}`}</Moment>
}
