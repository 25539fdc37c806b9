import { INGRESS, SERVICE } from '../../../lib/kube/kinds.ts'
import { annotated, backend, cloudflareWorld, pair } from '../../cloudflare/setup.js'
import { ingress, path, rule, service } from '../../support/manifests.js'
import { NAMES } from '../player.js'

const site = ({ name, host, valid }) =>
  ingress(name, [rule(`${host}.example.com`, path(`/${name}`))], {
    annotations: annotated({ 'tls-timeout': valid ? '5s' : 'never' }),
  })

const setting = (more) => (sections) => ({ cloudflare: { ...sections.cloudflare, ...more } })

export const cloudflare = {
  name: 'Cloudflare',
  start: (scope, options) => cloudflareWorld(scope, { runners: [], ...options }),
  objects: {
    Service: { kind: SERVICE, names: ['web'], needed: true, manifest: ({ name }) => service(name) },
    Ingress: {
      kind: INGRESS,
      variants: { host: NAMES, valid: [true, true, false] },
      usual: (host) => ({ host }),
      manifest: site,
    },
  },
  settings: {
    'another tunnel': setting({ tunnelName: 'next' }),
    'another class': setting({ ingressClass: 'other' }),
  },
  ripen({ world, cloudflare }) {
    const { tunnelName } = world.options.sections.cloudflare
    if (cloudflare.tunnel(tunnelName)) cloudflare.connect(tunnelName)
  },
  expected: ({ Ingress }) => [
    Ingress.map(({ name, host }) => `${host}.example.com ^/${name}(/|$) ${backend('web')}`).sort(),
    pair(...new Set(Ingress.map(({ host }) => `${host}.example.com`))),
  ],
  actual: ({ rules, dns }) => [
    rules()
      .slice(0, -1)
      .map(({ hostname, path, service }) => `${hostname} ${path} ${service}`),
    dns(),
  ],
  /** A rule answers 503 while its Ingress is back and its Service is not, so its backend is not compared. */
  serving: ({ cloudflare, rules }) => [
    ...rules().map(({ hostname, path }) => `${hostname} ${path}`),
    ...cloudflare.records.map(({ type, name, id }) => `${type} ${name} ${id}`),
  ],
}
