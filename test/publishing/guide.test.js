// The guide's own manifests, as a reader would apply them.
import { readFileSync } from 'node:fs'
import { parse } from 'yaml'
import { GatewayRunner } from '../../infra/sandbox/gateway/runner.ts'
import { DEPLOYMENT } from '../../lib/kube/kinds.ts'
import { acmeWorld } from '../acme/setup.js'
import { send } from '../gateway/client.js'
import { translatingWorld } from '../ngrok/setup.js'
import { sharedCluster } from '../support/cluster.js'
import { endpoints, namespace, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { publishingWorld } from './setup.js'

const HOST = 'wiki.example.com'
const APPLICATION = [namespace('wiki'), service('wiki/wiki'), endpoints('wiki/wiki')]

function blocksIn(page) {
  const text = readFileSync(new URL(`../../docs/guides/${page}.md`, import.meta.url), 'utf8')
  return [...text.matchAll(/^```yaml\n(.*?)^```/gms)].map(([, block]) => parse(block))
}

const [route, byTunnel, tunnelled, networkPolicy, byDns, balanced, , ingress] = blocksIn('publishing')

t.test('through a tunnel, and then behind a login', async (t) => {
  const settings = { gatewayNamespaces: byTunnel.cloudflare.gatewayNamespaces }
  const { world, answers, tools } = await publishingWorld(t, { nginx: true, settings })
  await world.apply(...APPLICATION, route, tunnelled)
  t.strictSame(await answers(`https://${HOST}/`), ['wiki', 'wiki'])
  const [, login] = blocksIn('access')
  await world.apply({ ...login, metadata: { ...login.metadata, namespace: 'wiki' } })
  t.strictSame(await answers(`https://${HOST}/`), ['login', 'wiki'])
  await tools.expectReady(t, [HOST])

  const pods = await world.kubectl.list(DEPLOYMENT)
  const selected = ({ matchLabels }) =>
    pods
      .filter(({ spec }) =>
        Object.entries(matchLabels).every(([key, value]) => spec.template.metadata.labels[key] === value),
      )
      .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)
  const {
    podSelector,
    ingress: [{ from }],
  } = networkPolicy.spec
  t.strictSame(
    [selected(podSelector), selected(from[0].podSelector)],
    [
      ['wiki/edge-nginx'],
      [`${from[0].namespaceSelector.matchLabels['kubernetes.io/metadata.name']}/controlled-cloudflared-connector`],
    ],
    "the NetworkPolicy's selectors find the Gateway and the connector",
  )
})

t.test('through a load balancer, with DNS and a certificate', async (t) => {
  const runner = new GatewayRunner((await sharedCluster()).plane)
  t.teardown(() => runner.close())
  const { world, acme, authority, cloudflare, issue, expectReady } = await acmeWorld(t, {
    gateways: true,
    runners: [runner],
  })
  // The challenge records go where the dns section says.
  const { cloudflare: account, ...rest } = acme
  const dns = { ...byDns.dns, provider: 'cloudflare', cloudflare: account }
  await world.reconfigure({
    sections: { ...byDns, dns, certificates: { acme: { ...byDns.certificates.acme, ...rest } } },
  })
  await issue(...APPLICATION, route, balanced)

  const door = runner.door('wiki/edge', 443)
  t.fits(
    cloudflare.records.filter(({ type }) => type !== 'TXT'),
    [{ type: 'A', name: HOST, content: door.host }],
  )
  const verified = { host: HOST, sni: HOST, ca: authority.pebble.root, rejectUnauthorized: true }
  t.equal((await send(door, '/', verified)).answer, 'wiki')
  await world.resync()
  await expectReady(t, [HOST])
})

t.test('through ngrok', async (t) => {
  const { world, request } = await translatingWorld(t)
  await world.apply(...APPLICATION, ingress)
  t.equal(request('wiki.ngrok.app'), 'http://wiki.wiki:80')
})
