import type { ComponentChildren } from 'preact'
import { addressOf } from '../place.ts'
import { useScene } from '../scene.ts'

export const PAGE_SIZE = 100

export interface Column<Row> {
  title: string
  /** On a narrow screen a row is a card, and a cell with the class `labelled` has its title before it. */
  class?: string
  cell: (row: Row) => ComponentChildren
}

interface Props<Row> {
  label: string
  columns: Column<Row>[]
  rows: Row[]
  /** A row keeps its focus, and what is opened in it, for as long as its key is there. */
  keyOf?: (row: Row) => string
}

export function Table<Row>({ label, columns, rows, keyOf }: Props<Row>) {
  return (
    <div class="panel">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf?.(row) ?? index}>
              {columns.map(({ title, class: look, cell }) => (
                <td key={title} class={look} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

/** The API pages forwards only, so the way back is remembered here. */
const pageBefore = new Map<string, string | undefined>()

export function Pager({ next }: { next: string | null }) {
  const { place } = useScene()
  if (!next && !place.next) return null
  const to = (page?: string) => addressOf({ ...place, next: page })
  return (
    <nav class="pager" aria-label="Pages">
      {place.next && <a href={to(pageBefore.get(place.next))}>{pageBefore.has(place.next) ? 'Previous' : 'First'}</a>}
      {next && (
        <a href={to(next)} onClick={() => next !== place.next && pageBefore.set(next, place.next)}>
          Next
        </a>
      )}
    </nav>
  )
}
