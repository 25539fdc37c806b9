import { distance } from 'fastest-levenshtein'

/** `api_token`, `api-token` and `APIToken` are all `apiToken`. */
const folded = (word: string): string => word.toLowerCase().replace(/[-_\s]/g, '')

/** The known word that a misspelt one most likely stands for, if any is close. */
export function nearest(word: string, known: readonly string[]): string | undefined {
  const wanted = folded(word)
  const [best] = known.map((name) => ({ name, off: distance(wanted, folded(name)) })).sort((a, b) => a.off - b.off)
  return best && best.off <= Math.max(2, wanted.length / 3) ? best.name : undefined
}

/** For the end of a message about an unknown word. */
export function didYouMean(word: string, known: readonly string[]): string {
  const near = nearest(word, known)
  return near ? `did you mean "${near}"?` : `expected one of ${known.join(', ')}`
}
