import { Composer, isScalar, Lexer, LineCounter, Parser, type CST, type Document, type ErrorCode } from 'yaml'

export const DEEPEST_NESTING = 64
/** A few blank documents are tolerated. */
const MOST_MARKERS = 10

export const TOO_DEEP = `nested more than ${DEEPEST_NESTING} levels deep`
export const ODD_SPACE = 'expected ordinary spaces, but this line has a non-breaking or invisible one'
export const QUOTE_IT = 'put the value in quotes if it is meant as text'

/** The library's own messages quote the source, which may be a secret. */
const ADVICE: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape; use single quotes',
  BAD_INDENT: 'expected this line to be indented like its neighbours, and every bracket above it to be closed',
  BAD_SCALAR_START: `a value starts with a reserved character; ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: 'expected one key a line, indented like its neighbours; a value with ": " needs quotes',
  MISSING_CHAR: 'expected a closing quote or bracket, a comma, or a colon and a space after the key',
  MULTILINE_IMPLICIT_KEY: 'expected a colon and a space after the key',
  TAB_AS_INDENT: 'expected spaces as indentation, not tabs',
  TAG_RESOLVE_FAILED: `a value starts with "!", and tags are not supported; ${QUOTE_IT}`,
}
const GENERAL_ADVICE = `check the indentation and the brackets, and ${QUOTE_IT}`

export class YamlMistake extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message)
  }
}

/** Reading stops at once, since going on is what the limit is to prevent. */
export class BeyondLimit extends YamlMistake {}

export interface Limits {
  tokens: Allowance
  markers?: number
}

/** Several texts may share one. */
export class Allowance {
  #used = 0

  constructor(
    private readonly most: number,
    private readonly what: string,
  ) {}

  /** The line is worked out only if it is needed. */
  spend(amount: number, line: () => number): void {
    this.#used += amount
    if (this.#used > this.most) throw new BeyondLimit(line(), `more than ${this.what}`)
  }
}

/** Feeds the parser piece by piece, to stop it at a limit before it has built anything large. */
function* tokensOf(source: string, lines: LineCounter, limits: Limits): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine)
  const line = () => lines.linePos(parser.offset).line
  lines.addNewLine(0)
  let markers = 0
  for (const lexeme of new Lexer().lex(source)) {
    yield* parser.next(lexeme)
    if (/^(---|\.\.\.)$/.test(lexeme) && ++markers > (limits.markers ?? Infinity))
      throw new BeyondLimit(line(), 'expected one YAML document')
    // The stack also holds the document and the value being read.
    if (parser.stack.length > DEEPEST_NESTING + 2) throw new BeyondLimit(line(), TOO_DEEP)
    limits.tokens.spend(1, line)
  }
  yield* parser.end()
}

function documentsOf(source: string, lines: LineCounter, limits: Limits): Document.Parsed[] {
  // The library's search for repeated keys takes quadratic time.
  const composer = new Composer({ uniqueKeys: false, resolveKnownTags: false, schema: 'core' })
  // It also makes an Error of every mistake, and a stack trace for each would take hundreds of megabytes.
  const { stackTraceLimit } = Error
  Error.stackTraceLimit = 0
  try {
    return [...composer.compose(tokensOf(source, lines, limits), true, source.length)]
  } finally {
    Error.stackTraceLimit = stackTraceLimit
  }
}

const isBlank = ({ contents }: Document.Parsed): boolean => !contents || (isScalar(contents) && !contents.source)

export type LineAt = (offset: number) => number

/** Each document that is not blank, or its first mistake. Aliases are left as they are. */
export function parseDocuments(
  source: string,
  limits: Limits,
): { documents: (Document.Parsed | YamlMistake)[]; lineAt: LineAt } {
  const lines = new LineCounter()
  const lineAt = (offset: number) => lines.linePos(offset).line
  const documents = documentsOf(source, lines, limits).flatMap<Document.Parsed | YamlMistake>((document) => {
    const mistake = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED')
    if (!mistake) return isBlank(document) ? [] : document
    const line = lineAt(mistake.pos[0])
    const text = source.slice(lines.lineStarts[line - 1], lines.lineStarts[line])
    const advice = /[\u00A0\u200B]/.test(text) ? ODD_SPACE : (ADVICE[mistake.code] ?? GENERAL_ADVICE)
    return new YamlMistake(line, `not valid YAML: ${advice}`)
  })
  return { documents, lineAt }
}

/** The one YAML document in a text, if it has one. */
export function parseYaml(source: string): { document?: Document.Parsed; lineAt: LineAt } {
  const limits = { tokens: new Allowance(250_000, '250,000 YAML tokens'), markers: MOST_MARKERS }
  const {
    documents: [document, second],
    lineAt,
  } = parseDocuments(source, limits)
  if (document instanceof YamlMistake) throw document
  if (second instanceof YamlMistake) throw second
  if (second) throw new YamlMistake(lineAt(second.range[0]), 'expected one YAML document, but a second starts here')
  return { document, lineAt }
}
