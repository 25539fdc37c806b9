// Moving through the rows of a view with the keyboard.

export function moveFocus(by: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('main tbody tr')]
  const row = rows[rows.findIndex((each) => each.contains(document.activeElement)) + by]
  if (!row) return
  const control = row.querySelector<HTMLElement>('a, summary, button:enabled')
  if (!control) row.tabIndex = -1
  ;(control ?? row).focus()
}

let areResultsAwaited = false

/** Enter in the search moves to its results, which are not there yet. */
export function awaitResults(): void {
  areResultsAwaited = true
}

export function resultsAreShown(): void {
  if (areResultsAwaited) moveFocus(1)
  areResultsAwaited = false
}
