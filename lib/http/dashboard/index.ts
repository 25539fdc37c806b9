import type { FastifyInstance } from 'fastify'
import { HttpError } from '../auth.ts'

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses to parse any string as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
]

const HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-opener-policy': 'same-origin',
  'cache-control': 'no-cache',
}

const FILES = [
  { path: '', name: 'index.html', type: 'text/html' },
  { path: 'app.js', name: 'app.js', type: 'text/javascript' },
  { path: 'app.css', name: 'app.css', type: 'text/css' },
  { path: 'icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
] as const

/** The build turns `browser/` into a module, so that a single-file bundle serves the page with no file beside it. */
async function contentOf(name: (typeof FILES)[number]['name']): Promise<string> {
  const { default: assets } = await import('./assets.generated.js').catch(() => {
    throw new HttpError(503, 'The dashboard has not been built; run "npm run build"')
  })
  return assets[name]
}

/** The page holds no data and needs no token. What it shows comes from the admin API. */
export function dashboardRoutes(app: FastifyInstance): void {
  const options = { schema: { hide: true } as object }
  app.get('/admin', options, (_request, reply) => reply.redirect('admin/'))
  for (const { path, name, type } of FILES) {
    app.get(`/admin/${path}`, options, async (_request, reply) => {
      const content = await contentOf(name)
      return reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(content)
    })
  }
}
