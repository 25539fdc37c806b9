// Test files take `t` from here. It is tap's own, with one more assertion; in a job, it is the subtest for the file.
import tap from 'tap'

const SOAK = process.env.SOAK !== undefined

/** Options for a test that takes too long for `npm test`. */
export const soakOnly = { skip: !SOAK && 'only `npm run soak` runs them' }

/** For `t.fits`: any text that has this in it. */
export const containing = (text) => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))

const isOfType = (value, type) => value !== undefined && value !== null && Object(value) instanceof type

/** The value, cut down to what the pattern mentions. Whatever meets a RegExp or a type is replaced by that. */
export function projected(value, pattern) {
  if (pattern instanceof RegExp) return typeof value === 'string' && value.search(pattern) >= 0 ? pattern : value
  if (typeof pattern === 'function') return isOfType(value, pattern) ? pattern : value
  if (typeof pattern !== 'object' || pattern === null || typeof value !== 'object' || value === null) return value
  if (Array.isArray(pattern)) return Array.isArray(value) ? value.map((it, i) => projected(it, pattern[i])) : value
  if (Object.getPrototypeOf(pattern) !== Object.prototype) return value
  return Object.fromEntries(Object.entries(pattern).map(([name, part]) => [name, projected(value[name], part)]))
}

function fits(t) {
  return {
    /**
     * Like `t.match`, an object may have more fields than the pattern, and a RegExp or a type such as `String` stands
     * for any value that meets it. Unlike there, an array must have exactly these elements, and a string exactly this text.
     */
    fits(value, pattern, message = 'should fit the pattern') {
      t.currentAssert = t.t.fits
      return t.t.strictSame(projected(value, pattern), pattern, message)
    },
  }
}

const root = tap.applyPlugin(fits)
let current = root

/** Cleans up what test files share. In a job it avoids `teardown`, which would end the run between two files. */
export const afterAll = (cleanUp) => (current === root ? tap.teardown(cleanUp) : tap.after(cleanUp))

export const enterFile = (t) => void (current = t)
export { current as default }
