import { DAY, HOUR, MINUTE, SECOND } from '../../../support/time.ts'
import { h, type Child } from './dom.ts'

export const number = (count: number): string => count.toLocaleString('en')

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? '' : 's'}`

export function span(length: number): string {
  const whole = (unit: number, of = Infinity) => Math.floor((length % of) / unit)
  if (length < MINUTE) return `${whole(SECOND)}s`
  if (length < HOUR) return `${whole(MINUTE)}m`
  if (length < 2 * DAY) return `${whole(HOUR)}h ${whole(MINUTE, HOUR)}m`
  return `${whole(DAY)}d`
}

function moment(time: number, words: string): Child {
  const date = new Date(time)
  return h('time', { datetime: date.toISOString(), title: date.toLocaleString() }, words)
}

/** `now` is the server's, since the browser's clock may be wrong. */
export function ago(time: number | undefined, now: number): Child {
  if (time === undefined) return h('span', { class: 'quiet' }, 'never')
  return moment(time, now - time < SECOND ? 'just now' : `${span(now - time)} ago`)
}

export const due = (time: number | undefined, now: number): Child =>
  time !== undefined && moment(time, time - now < SECOND ? 'now' : `in ${span(time - now)}`)
