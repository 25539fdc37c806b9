import { troubleIn } from '../../lib/controllers/ngrok/agent-trouble.ts'
import { endpointOrigin } from '../../lib/controllers/ngrok/endpoint-domain.ts'
import { satisfies } from '../../lib/providers/ngrok/url.ts'
import t, { containing } from '../support/tap.js'

const originOf = (url) => endpointOrigin({ kind: 'AgentEndpoint', metadata: { name: 'shop' }, spec: { url } })

t.test("an endpoint's URL", async (t) => {
  const hosts = {
    'https://Shop.Example.com./': 'shop.example.com',
    'shop.example.com:8080': 'shop.example.com',
    'https://*.example.com': '*.example.com',
    'https://bücher.example': 'xn--bcher-kva.example',
    'tls://db.example.com:443': 'db.example.com',
    8080: 'localhost',
    'tls://': '',
    '': '',
  }
  for (const [url, host] of Object.entries(hosts)) t.equal(originOf(url).host, host, url)

  const problems = {
    'https://user:password@example.com': 'is not of the form',
    'https://example.com/path': 'is not of the form',
    'https://example.com\n': 'is not of the form',
    'https://a";b$c.com': 'invalid host name',
    [`https://${'a'.repeat(64)}.com`]: 'invalid host name',
    'https://example.com:70000': 'port outside',
    'https://:443': 'no host',
    'tcp://example.com': 'needs a port',
    'tls://example.com:8443': 'only have the port 443',
  }
  for (const [url, problem] of Object.entries(problems))
    t.fits(originOf(url), { code: 'InvalidEndpoint', message: containing(problem) }, JSON.stringify(url))
})

t.test("ngrok's spelling of a URL", async (t) => {
  for (const asked of ['https://A.example:443/', 'a.example', 'https://'])
    t.ok(satisfies('https://a.example', asked), asked)
  for (const asked of ['http://a.example', 'https://a.example:8443', 'b.example', 'tcp://'])
    t.notOk(satisfies('https://a.example', asked), asked)
})

t.test("an agent's last words", async (t) => {
  const text =
    '{"lvl":"info","msg":"starting"}\nERROR:  Your account is limited\nERROR:  to 3 agents.\nERROR:  ERR_NGROK_108\n'
  t.strictSame(troubleIn(text), {
    code: 'ERR_NGROK_108',
    message: 'ERR_NGROK_108: Your account is limited to 3 agents.',
  })
  t.notMatch(
    troubleIn('half_of_a_token\nERR_NGROK_107').message,
    'half_of_a_token',
    'a log that was cut inside the token',
  )
  t.strictSame(troubleIn('nginx: [emerg] host not found\n'), {
    code: undefined,
    message: 'nginx: [emerg] host not found',
  })
})
