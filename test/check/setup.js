import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseAllDocuments, stringify } from 'yaml'
import { checkFiles } from '../../lib/app/check.ts'
import { parseConfig } from '../../lib/config/load.ts'

const unset = { env: 'A_VARIABLE_THAT_IS_NOT_SET' }

/** Every controller, with no secret that could be read. */
export const SECTIONS = {
  cloudflare: {
    ...{ accountId: 'account', tunnelName: 'prod', apiToken: unset },
    ...{ gatewayNamespaces: ['default', 'wiki'], access: { teamName: 'acme' } },
  },
  certificates: {
    gcp: { project: 'project', accessToken: unset },
    acme: { directory: 'https://acme.test/', accountKey: unset, agreeToTerms: true, domains: ['example.com'] },
  },
  ngrok: { apiKey: unset, authtoken: unset, ingress: {} },
  nginxGateway: {},
  dns: { provider: 'cloudflare', domains: ['example.com'] },
  nginxIngress: { namespaces: ['edge'] },
}

export const configText = (sections = SECTIONS) =>
  JSON.stringify({ clusters: { prod: { inCluster: true, ...sections } } })

export const objectsIn = (file) => parseAllDocuments(readFileSync(file, 'utf8')).map((document) => document.toJS())
export const asYaml = (objects) => objects.map((it) => stringify(it, { aliasDuplicateObjects: false })).join('---\n')

/** `check` takes manifests or the content of a file. */
export function checker(t, sections) {
  const directory = mkdtempSync(join(tmpdir(), 'gatehouse-check-'))
  t.teardown(() => rmSync(directory, { recursive: true }))
  const config = parseConfig(configText(sections), 'gatehouse.yaml')
  function write(name, content) {
    writeFileSync(join(directory, name), Array.isArray(content) ? asYaml(content) : content)
    return join(directory, name)
  }
  return {
    directory,
    write,
    check: (content, request = {}) => checkFiles(config, [write('in.yaml', content)], request),
  }
}

export const codesIn = (findings) => findings.map(({ code }) => code).sort()
