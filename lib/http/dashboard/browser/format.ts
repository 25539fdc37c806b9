import { DAY, HOUR, MINUTE, SECOND } from '../../../support/time.ts'

export const number = (count: number): string => count.toLocaleString('en')

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? '' : 's'}`

export const isOrAre = (count: number): string => (count === 1 ? 'is' : 'are')

export const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0)

export function span(length: number): string {
  const whole = (unit: number, of = Infinity) => Math.floor((length % of) / unit)
  if (length < MINUTE) return `${whole(SECOND)}s`
  if (length < HOUR) return `${whole(MINUTE)}m`
  if (length < 2 * DAY) return `${whole(HOUR)}h ${whole(MINUTE, HOUR)}m`
  return `${whole(DAY)}d`
}
