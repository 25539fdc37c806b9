import { parseConfig } from '../../lib/config/load.ts'

export const SAMPLE = `# Production edge
listen:
  host: 127.0.0.1
  port: 8443
state: {directory: ./data}
adminToken: {env: ADMIN_TOKEN}
resyncInterval: 1m30s
clusters:
  prod:
    kubeconfig: ./prod.yaml
    webhookToken:
      - {file: hook.txt}
      - former-token
    cloudflare:
      accountId: abc
      tunnelName: prod
      apiToken: {ssm: /edge/cloudflare}
      dnsComment: géré par Gatehouse
      connector:
        replicas: 2
        enabled: true
`

export const parse = (source) => parseConfig(source, 'gatehouse.yaml')

/** The sample with one piece of text replaced. */
export function edited(from, to) {
  if (!SAMPLE.includes(from)) throw new Error(`The sample has no ${from}`)
  return SAMPLE.replace(from, () => to)
}

export function refusalOf(source) {
  try {
    parse(source)
  } catch (error) {
    return error
  }
  throw new Error(`This was accepted:\n${source.slice(0, 2000)}`)
}
