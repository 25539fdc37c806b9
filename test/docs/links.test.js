// Every relative link in the manual leads somewhere, and the README leads to every page.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from '../support/tap.js'

const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs', { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
]

const read = (page) => readFileSync(page, 'utf8')
const withoutBlocks = (text) => text.replace(/^ *(`{3,}).*\n[^]*?^ *\1$/gm, '')

/** As GitHub makes them: a heading that is repeated gets a number. */
function anchorsIn(text) {
  const seen = new Map()
  return [...withoutBlocks(text).matchAll(/^#{1,6} +(.+)$/gm)].map(([, heading]) => {
    const anchor = heading
      .replace(/\]\([^)]*\)/g, '')
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-')
    const earlier = seen.get(anchor) ?? 0
    seen.set(anchor, earlier + 1)
    return earlier > 0 ? `${anchor}-${earlier}` : anchor
  })
}

/** The relative targets of links, images and link definitions. */
function targetsIn(text) {
  const prose = withoutBlocks(text).replace(/`[^`\n]*`/g, 'code')
  return [...prose.matchAll(/\]\(([^\s)]+)[^)]*\)|^\[[^\]]+\]: +(\S+)/gm)]
    .map(([, inline, defined]) => inline ?? defined)
    .filter((target) => !/^[a-z][a-z+]*:/i.test(target))
}

const linksOf = (page) =>
  targetsIn(read(page)).map((target) => {
    const [path, anchor] = target.split('#').map(decodeURIComponent)
    return { target, anchor, file: path ? join(dirname(page), path) : page }
  })

const resolves = ({ file, anchor }) =>
  existsSync(file) && (!anchor || !file.endsWith('.md') || anchorsIn(read(file)).includes(anchor))

t.test('links and headings are read as GitHub reads them', async (t) => {
  const text = [
    '# Running `serve`, [again](a.md)?',
    '## Limits',
    '![A picture](b.png "Its title"), [`code`](#limits), `[no link](c.md)` and [a site](https://example.com).',
    '  ```sh',
    '# [neither](d.md)',
    '  ```',
    '## Limits',
    '[defined]: e.md#top',
  ].join('\n')
  t.strictSame(anchorsIn(text), ['running-serve-again', 'limits', 'limits-1'])
  t.strictSame(targetsIn(text), ['a.md', 'b.png', '#limits', 'e.md#top'])
})

t.test('every relative link and anchor resolves', async (t) => {
  const broken = PAGES.flatMap((page) =>
    linksOf(page)
      .filter((link) => !resolves(link))
      .map(({ target }) => `${page}: ${target}`),
  )
  t.strictSame(broken, [])
})

t.test('every page that is named in an example or in plain text exists', async (t) => {
  const missing = PAGES.flatMap((page) =>
    (read(page).match(/(?<![\w/])docs\/[\w/-]+\.md/g) ?? [])
      .filter((path) => !existsSync(path))
      .map((path) => `${page}: ${path}`),
  )
  t.strictSame(missing, [])
})

t.test('every page can be reached from the README', async (t) => {
  const reached = new Set(['README.md'])
  // The loop also visits what it adds.
  for (const page of reached) for (const { file } of linksOf(page)) if (PAGES.includes(file)) reached.add(file)
  t.strictSame(
    PAGES.filter((page) => !reached.has(page)),
    [],
  )
})
