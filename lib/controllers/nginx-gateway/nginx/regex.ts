/*
 * nginx matches by backtracking, which can take years for a pattern such as `(a+)+$`. So a user's pattern never reaches
 * it. RE2 compiles the pattern, that becomes a deterministic automaton, and nginx gets the automaton written as a
 * pattern in which at most one alternative can take the next byte.
 */
import { RE2JS } from 're2js'
import { messageOf } from '../../../contract/index.ts'
import { groupBy, memoised } from '../../../support/collections.ts'
import { hexByte, Inexpressible } from '../../../support/nginx.ts'

/** PCRE takes 250 nested groups, and each state may open one. */
const MOST_STATES = 200
const MOST_INSTRUCTIONS = 1000

/** An instruction of RE2's machine, with its numbers for operations and for the conditions of empty width. */
interface Instruction {
  op: number
  out: number
  arg: number
  matchRune(rune: number): boolean
}
const OP = { alt: 1, altMatch: 2, capture: 3, empty: 4, match: 6, nop: 7, firstRune: 8 }
const AT = { start: 4, end: 8 }

interface Program {
  start: number
  inst: Instruction[]
}

/** Where in the request's summary a pattern is looked for. */
export interface Subject {
  /** Whether a match has to begin at the first byte. */
  anchored: boolean
  /** Asserts that no byte is left. */
  end: string
  /** Takes one of these bytes. */
  spell(bytes: number[]): string
}

const BYTES = Array.from({ length: 256 }, (_, byte) => byte)

export function byteClass(bytes: number[]): string {
  const spelt = (byte: number) =>
    /\w|\//.test(String.fromCharCode(byte)) ? String.fromCharCode(byte) : `\\x${hexByte(byte)}`
  const ranges = (listed: number[]) =>
    [...groupBy(listed.entries(), ([i, byte]) => byte - i).values()]
      .map((run) => [...new Set([run[0], run.at(-1)])].map((entry) => spelt(entry?.[1] ?? 0)).join('-'))
      .join('')
  if (bytes.length < 2) return bytes.length > 0 ? ranges(bytes) : '(?!)'
  const others = BYTES.filter((byte) => !bytes.includes(byte))
  return others.length > 0 && others.length < bytes.length ? `[^${ranges(others)}]` : `[${ranges(bytes)}]`
}

function compile(source: string): Program {
  let program: Program
  try {
    // As Latin-1, each byte is one character. A dot takes a newline too, or `%0A` would lead past a rule.
    program = RE2JS.compile(Buffer.from(source).toString('latin1'), RE2JS.DOTALL).re2().prog as Program
  } catch (error) {
    const why = /^error parsing regexp: ([^:]*)/.exec(messageOf(error))?.[1] ?? 'it cannot be read'
    throw new Inexpressible(`the regular expression is not RE2 (${why})`)
  }
  if (program.inst.length > MOST_INSTRUCTIONS) throw new Inexpressible('the regular expression is too complex')
  if (program.inst.some(({ op, arg }) => op === OP.empty && arg !== AT.start && arg !== AT.end))
    throw new Inexpressible('a regular expression cannot use \\b, \\B or (?m)')
  return program
}

interface State {
  /** The instructions that wait for a byte. */
  waiting: number[]
  /** Whether it has matched whatever follows, or only if nothing does. */
  matched: boolean
  matchedAtEnd: boolean
  next: Map<State, number[]>
  /** How many other states lead to it. */
  entries: number
}

/** What is reached from these instructions without taking a byte. */
function closure({ inst }: Program, from: number[], conditions: number): { waiting: number[]; matched: boolean } {
  const reached = new Set(from)
  for (const at of reached) {
    const { op, out, arg } = inst[at] as Instruction
    if (op === OP.alt || op === OP.altMatch) reached.add(out).add(arg)
    if (op === OP.capture || op === OP.nop || (op === OP.empty && (arg & ~conditions) === 0)) reached.add(out)
  }
  const waiting = [...reached].filter((at) => (inst[at]?.op ?? 0) >= OP.firstRune).sort((a, b) => a - b)
  return { waiting, matched: [...reached].some((at) => inst[at]?.op === OP.match) }
}

function automatonFor(program: Program, anchored: boolean): State {
  const { inst, start } = program
  const states = new Map<string, State>()
  function stateAt(from: number[], conditions = 0): State {
    const { waiting, matched } = closure(program, from, conditions)
    const matchedAtEnd = closure(program, from, conditions | AT.end).matched
    const key = matched ? 'matched' : `${waiting.join()} ${matchedAtEnd}`
    return memoised(states, key, () => ({ waiting, matched, matchedAtEnd, next: new Map(), entries: 0 }))
  }

  const takers = inst.filter(({ op }) => op >= OP.firstRune)
  const alike = [...groupBy(BYTES, (byte) => takers.map((it) => Number(it.matchRune(byte))).join('')).values()]
  const first = stateAt([start], AT.start)
  first.entries++
  for (const state of states.values()) {
    if (states.size > MOST_STATES) throw new Inexpressible('the regular expression is too complex')
    for (const bytes of state.matched ? [] : alike) {
      const moved = state.waiting.flatMap((at) => (inst[at]?.matchRune(bytes[0] ?? 0) ? inst[at].out : []))
      const next = stateAt(anchored ? moved : [...moved, start])
      if (next.waiting.length === 0 && !next.matchedAtEnd) continue
      if (!state.next.has(next) && next !== state) next.entries++
      memoised(state.next, next, () => []).push(...bytes)
    }
  }
  return first
}

/** Writes the regular expressions of one match. Its only capturing groups are theirs. */
export class Automata {
  /** A state that several others lead to is a numbered group, which they call. */
  readonly #groups: string[] = []

  /** Returns a pattern that matches where the regular expression does. */
  add(source: string, subject: Subject): string {
    const numbers = new Map<State, number>()
    const spell = (bytes: number[]) => subject.spell(bytes.toSorted((a, b) => a - b))
    const body = (state: State): string => {
      const staying = state.next.get(state)
      const onward = [...state.next]
        .filter(([next]) => next !== state)
        .map(([next, bytes]) => spell(bytes) + enter(next))
      const choices = [...onward, ...(state.matchedAtEnd ? [subject.end] : [])]
      const choice = choices.length > 1 ? `(?:${choices.join('|')})` : (choices[0] ?? '(?!)')
      return staying ? `${spell(staying)}*+${choice}` : choice
    }
    const enter = (state: State): string => {
      if (state.matched) return ''
      if (state.entries < 2) return body(state)
      if (!numbers.has(state)) {
        const number = this.#groups.push('')
        numbers.set(state, number)
        this.#groups[number - 1] = `(${body(state)})`
      }
      return `(?${numbers.get(state) ?? 0})`
    }
    return enter(automatonFor(compile(source), subject.anchored))
  }

  /** It belongs at the end of the whole pattern. */
  definitions(): string {
    return this.#groups.length > 0 ? `(?(DEFINE)${this.#groups.join('')})` : ''
  }
}
