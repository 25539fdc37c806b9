// The documented commands, with the real kubectl, on a cluster that has nothing.
import { execFile } from 'node:child_process'
import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import { promisify } from 'node:util'
import { freePort, until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { renewedLease } from '../../lib/kube/cluster-info.ts'
import { KubeApi } from '../../lib/kube/api.ts'
import { directly } from '../../lib/app/dispatcher.ts'
import { launch } from '../operations/program.js'
import { sharedCluster } from '../support/cluster.js'
import { ingress, metadata, namespace, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'

const cluster = await sharedCluster()
const { plane, kubectl } = cluster
const token = await cluster.prepareFor([])

t.test('a legacy Lease can be named with its namespace', async (t) => {
  const spec = {
    holderIdentity: 'a',
    leaseDurationSeconds: 3600,
    renewTime: new Date().toISOString().replace('Z', '000Z'),
  }
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: metadata('unrelated/leader'), spec }
  await kubectl.apply(namespace('unrelated'), lease)
  const credentials = {
    server: plane.server,
    headers: { authorization: `Bearer ${token}` },
    tls: { ca: plane.tls.cert },
  }
  const api = new KubeApi(async () => credentials, directly)
  t.teardown(() => api.close())
  function found(nginxGateway) {
    const { prod } = parseConfig(
      JSON.stringify({ clusters: { prod: { inCluster: true, nginxGateway } } }),
      'a',
    ).clusters
    return renewedLease(api, prod.nginxGateway.legacyLeases, Date.now())
  }
  t.equal(await found({ legacyLeases: ['leader'] }), 'unrelated/leader')
  t.equal(await found({ legacyLeases: ['old/leader'] }), undefined)
  t.equal(await found({ twinLeases: ['old/leader', 'unrelated/leader'] }), 'unrelated/leader')
  for (const name of ['a/b/c', '/leader', 'Leader'])
    t.throws(() => found({ legacyLeases: [name] }), /legacyLeases\.0: expected a Lease's name, or namespace\/name/)
})

const WITH_KUBECTL = { skip: !plane.tools.kubectl && 'no kubectl' }

/** A folder, and the environment of a shell in it that has `kubectl` and `gatehouse`. */
async function workplace(name) {
  const directory = plane.path(name)
  await mkdir(directory)
  await symlink(plane.tools.kubectl, `${directory}/kubectl`)
  await symlink(resolve('dist/gatehouse.js'), `${directory}/gatehouse`)
  const env = { PATH: `${directory}:${process.env.PATH}`, HOME: directory, KUBECONFIG: plane.path('admin.kubeconfig') }
  // The roles of an earlier installation are there already, under another field manager.
  await promisify(execFile)('kubectl', ['delete', 'clusterrole,clusterrolebinding', 'gatehouse'], { env })
  cluster.forgetInstallation()
  return { directory, env }
}

t.test("the README's steps publish a host", WITH_KUBECTL, async (t) => {
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => cloudflare.close())
  cloudflare.addZone('example.com')
  const { directory, env } = await workplace('readme')
  const [, config, commands] = /^## On a real cluster[^]*?```yaml\n([^]*?)```[^]*?```sh\n([^]*?)```/m.exec(
    await readFile('README.md', 'utf8'),
  )
  const [{ accountId, baseUrl, apiToken }, port] = [cloudflare.settings('prod'), await freePort()]
  const ours = config.replace('accountId: 0123abcd', `accountId: "${accountId}", baseUrl: "${baseUrl}"`)
  await writeFile(`${directory}/gatehouse.yaml`, `${ours}listen: { port: ${port} }\n`)
  await kubectl.apply(service('web'), ingress('web', [rule('web.example.com')]))

  const script = `cd ${directory}\n${commands.replace('gatehouse serve', 'exec $&')}`
  const { child, ended, printed } = launch('bash', ['-c', script], { ...env, CLOUDFLARE_API_TOKEN: apiToken })
  t.teardown(() => (child.kill(), ended))
  await printed(/web\.example\.com[^]*^Plan: [^]*"listening"/m)
  await until('the host', () => cloudflare.records.some(({ name }) => name === 'web.example.com'))
  const authorization = `Bearer ${(await readFile(`${directory}/admin-token`, 'utf8')).trim()}`
  t.equal((await fetch(`http://127.0.0.1:${port}/admin/api/hosts`, { headers: { authorization } })).status, 200)
  child.kill()
  t.fits(await ended, { code: 0, stderr: '' })
})

/** Keeps the API server from giving the CRD a status, as if it were busy. Returns what ends that. */
async function withholdStatus(name) {
  const resourceRules = [
    { resources: ['customresourcedefinitions/status'], resourceNames: [name] },
    { resources: ['namespaces'], resourceNames: ['probe'] },
  ].map((rule) => ({ ...rule, apiGroups: ['*'], apiVersions: ['*'], operations: ['*'] }))
  const objects = Object.entries({
    ValidatingAdmissionPolicy: { matchConstraints: { resourceRules }, validations: [{ expression: 'false' }] },
    ValidatingAdmissionPolicyBinding: { policyName: 'busy', validationActions: ['Deny'] },
  }).map(([kind, spec]) => ({ apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name: 'busy' }, spec }))
  await kubectl.apply(...objects)
  const isDenied = ({ message }) => message.includes('busy')
  await until('the policy', () => kubectl.create(namespace('probe'), { dryRun: 'All' }).then(() => false, isDenied))
  return () => Promise.all(objects.map(async (object) => kubectl.delete(await kubectl.kindOf(object), 'busy')))
}

t.test('every controller installs at the first try', WITH_KUBECTL, async (t) => {
  const { directory, env } = await workplace('install')
  const prod = {
    inCluster: true,
    cloudflare: { accountId: 'a', tunnelName: 'prod', apiToken: { env: 'UNSET' } },
    certificates: { acm: { region: 'us-east-1' } },
    ngrok: { apiKey: { env: 'UNSET' }, authtoken: { env: 'UNSET' } },
    nginxGateway: {},
    nginxIngress: {},
  }
  await writeFile(`${directory}/gatehouse.yaml`, JSON.stringify({ clusters: { prod } }))
  const [, step] = /^2\. ([^]*?)^3\. /m.exec(await readFile('docs/guides/clusters.md', 'utf8'))
  const commands = step.match(/^ +(gatehouse|kubectl) .*/gm).join('\n')
  const release = await withholdStatus('gatewayclasses.gateway.networking.k8s.io')
  const { ended, printed } = launch('bash', ['-eo', 'pipefail', '-c', `cd ${directory}\n${commands}`], env)
  await printed(/condition met/).finally(release)
  const { code, stdout, stderr } = await ended
  t.equal(code, 0, 'the commands succeed', { stderr })
  t.match(stdout, /^gatewayclass\S+ serverside-applied$/m)
})
