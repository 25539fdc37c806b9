import fc from 'fast-check'
import { RE2JS } from 're2js'
import t, { containing } from '../support/tap.js'
import { expectAnswers } from './client.js'
import { httpRoute, to } from './manifests.js'
import { serving, startBackends } from './standalone.js'

const SEED = Number(process.env.SEED ?? 20_260_101)
const backends = await startBackends(t)

const type = 'RegularExpression'
const path = (value) => ({ path: { type, value } })
const header = (value) => ({ headers: [{ type, name: 'X-Key', value }] })
const query = (value) => ({ queryParams: [{ type, name: 'q', value }] })

t.test('a path is matched from its start, after exact paths and before prefixes', async (t) => {
  const { ask } = await serving(t, backends, [
    httpRoute('prefixes', [to('v1', '/'), to('v1', '/user/7/deep/down')]),
    httpRoute('patterns', [to('v2', path('/user/[0-9]+')), to('v3', path('/user/[0-9]+/photos$'))]),
    httpRoute('exact', [to('v1', { path: { type: 'Exact', value: '/user/1' } })]),
  ])
  await expectAnswers(t, ask, [
    ['/user/42', 'v2'],
    ['/user/%342', 'v2'],
    ['/user/7/deep/down', 'v2'],
    ['/user/42/photos', 'v3'],
    ['/user/42/photos%0A', 'v2'],
    ['/user/1', 'v1'],
    ['/user/x', 'v1'],
    ['/old/user/42', 'v1'],
  ])
})

t.test('a header or a query parameter is searched, and must be there', async (t) => {
  const { ask } = await serving(t, backends, [
    httpRoute('a', [to('v1', header('(?i)beta|^v[0-9]$')), to('v2', query('^admin user$'))]),
    httpRoute('any', [to('v3', { ...header('.*'), path: { value: '/any' } })]),
  ])
  const key = (value) => ({ headers: { 'x-key': value } })
  await expectAnswers(t, ask, [
    ['/', 'v1', key('my-BETA-build')],
    ['/', 'v1', key('v2')],
    ['/', 404, key('v22')],
    ['/?q=%61dmin+user&x=1', 'v2'],
    ['/?x=1&q=admin%20user', 'v2'],
    ['/?q=admin%2Buser', 404],
    ['/any', 'v3', key('x')],
    ['/any', 404],
  ])
})

t.test('patterns that would backtrack without end are answered, and correctly', async (t) => {
  const patterns = ['/(a+)+$', '/(a|aa)*b$', '/(.*a){12}$', '/(a?){40}a{40}$']
  const { ask, nginx } = await serving(t, backends, [
    ...patterns.map((pattern, i) => httpRoute(`r${i}`, [to('v1', path(pattern))], { hostnames: [`h${i}.test`] })),
    httpRoute('header', [to('v1', header('(\\w+\\s?)+;$'))]),
  ])
  for (const host of patterns.map((_, i) => `h${i}.test`))
    t.equal((await ask(`/${'a'.repeat(8000)}!`, { host })).answer, 404)
  t.equal((await ask(`/${'a'.repeat(40)}`, { host: 'h3.test' })).answer, 'v1')
  t.equal((await ask(`/${'ba'.repeat(4000)}`, { host: 'h2.test' })).answer, 'v1')
  t.equal((await ask('/', { headers: { 'x-key': `${'word '.repeat(6000)}!` } })).answer, 404)
  t.notMatch(nginx.log(), /pcre/, 'none of them ran into a limit of PCRE, which would read as a miss')
})

t.test('what RE2 lacks, or what grows too large, is refused with the reason', async (t) => {
  const reasons = {
    '/(?!private)': 'is not RE2',
    '/(a)\\1': 'is not RE2',
    '/[': 'is not RE2',
    '/a\\b': 'cannot use \\b',
    '/.*a.{20}$': 'too complex',
  }
  const routes = Object.keys(reasons).map((pattern, i) => httpRoute(`r${i}`, [to('v1', path(pattern))]))
  const { refusalOf } = await serving(t, backends, routes)
  for (const [i, reason] of Object.values(reasons).entries()) t.fits(refusalOf(`r${i}`).message, containing(reason))
})

t.test(`nginx agrees with RE2 on random patterns (seed ${SEED})`, async (t) => {
  const { pattern } = fc.letrec((tie) => ({
    pattern: fc.oneof(
      { maxDepth: 4, depthSize: 'large' },
      fc.constantFrom('a', 'b', 'A', '.', '[ab]', '[^a]', '\\d', '%', '&', '\\+', ' ', '^', '$', '(?i:a)', ''),
      fc.array(tie('pattern'), { minLength: 2, maxLength: 3 }).map((parts) => parts.join('')),
      fc.tuple(tie('pattern'), tie('pattern')).map(([a, b]) => `(${a}|${b})`),
      fc
        .tuple(tie('pattern'), fc.constantFrom('*', '+', '?', '{2}', '{1,3}', '*?'))
        .map(([a, how]) => `(?:${a})${how}`),
    ),
  }))
  const patterns = fc.sample(pattern.filter(Boolean), { seed: SEED, numRuns: 150 })
  const texts = fc.sample(fc.string({ unit: fc.constantFrom(...'aabbA1%&+ '), maxLength: 5 }), {
    seed: SEED,
    numRuns: 150 * 6,
  })
  const places = {
    path: {
      match: (it) => path(`/(?:${it})`),
      ask: (text) => [`/${encodeURIComponent(text)}`],
      is: (it, text) => RE2JS.compile(`/(?:${it})`).matcher(`/${text}`).lookingAt(),
    },
    header: {
      match: header,
      ask: (text) => ['/', { 'x-key': text }],
      is: (it, text) => text.trim() !== '' && RE2JS.compile(it).matcher(text.trim()).find(),
    },
    query: {
      match: query,
      ask: (text) => [`/?${new URLSearchParams({ q: text, z: 'a' })}`],
      is: (it, text) => RE2JS.compile(it).matcher(text).find(),
    },
  }
  const cases = patterns.flatMap((it, i) =>
    Object.keys(places).map((place) => ({ it, i, place, name: `${place}${i}` })),
  )
  const routes = cases.map(({ it, place, name }) =>
    httpRoute(name, [to('v1', places[place].match(it))], { hostnames: [`${name}.test`] }),
  )
  const { ask, refusalOf } = await serving(t, backends, routes)

  const counts = { matched: 0, missed: 0 }
  for (const { it, i, place, name } of cases.filter(({ name }) => !refusalOf(name))) {
    for (const text of texts.slice(6 * i, 6 * i + 6)) {
      const [url, headers] = places[place].ask(text)
      const matched = (await ask(url, { host: `${name}.test`, headers })).answer === 'v1'
      counts[matched ? 'matched' : 'missed']++
      if (matched !== places[place].is(it, text)) t.fail(`${place}: ${it} on ${JSON.stringify(text)} gave ${matched}`)
    }
  }
  t.ok(counts.matched > 500 && counts.missed > 500, JSON.stringify(counts))
})
