// The chart, rendered by real Helm and installed into the real API server. No image runs here, so the pod's command is
// started on its volumes' contents instead.
import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { parse, parseAllDocuments } from 'yaml'
import { helmProgram } from '../../infra/sandbox/tools.ts'
import { DEPLOYMENT, SECRET, SERVICE } from '../../lib/kube/kinds.ts'
import { launch } from '../operations/program.js'
import { gatehouse } from '../serve/command.js'
import { sharedCluster } from '../support/cluster.js'
import t from '../support/tap.js'

const CLAIM = {
  group: '',
  version: 'v1',
  kind: 'PersistentVolumeClaim',
  resource: 'persistentvolumeclaims',
  namespaced: true,
}
const CHART = 'charts/gatehouse'
const IN_CLUSTER = 'clusters:\n  prod:\n    inCluster: true\n    nginxGateway:\n'

const [cluster, program] = await Promise.all([sharedCluster(), helmProgram()])
const { plane, kubectl } = cluster
await cluster.prepareFor([])
const HOME = await mkdtemp(plane.path('helm-'))
const env = { HOME, KUBECONFIG: plane.path('admin.kubeconfig') }

/** The words of `line` are its arguments. */
async function helm(line, config) {
  const file = join(HOME, 'gatehouse.yaml')
  await writeFile(file, config ?? '')
  const values =
    config === undefined ? [] : ['--set-file', `config=${file}`, '--set', 'image.repository=local/gatehouse']
  const [verb, ...rest] = line.split(' ')
  return launch(program, [verb, ...values, ...rest], env).ended
}

async function rendered(config, flags = '') {
  const { code, stdout, stderr } = await helm(`template edge ${CHART} -n gatehouse-system ${flags}`.trim(), config)
  if (code !== 0) throw new Error(stderr)
  const objects = Object.fromEntries(parseAllDocuments(stdout).map((it) => [it.get('kind'), it.toJS()]))
  const pod = objects.Deployment.spec.template.spec
  return { ...objects, kinds: Object.keys(objects).sort(), pod, container: pod.containers[0] }
}

t.test('it is of this release, and Helm finds no fault in it', async (t) => {
  const { version } = JSON.parse(await readFile('package.json', 'utf8'))
  t.fits(parse(await readFile(`${CHART}/Chart.yaml`, 'utf8')), { version, appVersion: version })
  t.fits(await helm(`lint ${CHART} --strict -n gatehouse-system`, IN_CLUSTER), { code: 0 })
})

t.test('it installs, runs, upgrades, and leaves the table when it is uninstalled', async (t) => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' }
  await kubectl.apply(
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'charted', labels } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: 'charted' } },
  )
  t.teardown(async () => {
    await kubectl.patch(CLAIM, 'charted/edge-state', { metadata: { finalizers: null } })
    await kubectl.delete(CLAIM, 'charted/edge-state')
  })
  const config = '\ufefflisten: { port: 0 }\r\nadminToken: { file: secrets/admin }\r\nclusters: {}\r\n'
  const install = (text) => helm(`upgrade edge ${CHART} --install -n charted --set fileSecret=files`, text)
  t.fits(await install(config), { code: 0 })
  const templateOf = async () => (await kubectl.get(DEPLOYMENT, 'charted/edge')).spec.template
  const { metadata, spec } = await templateOf()
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'edge', namespace: 'charted' }, spec }
  await t.resolves(kubectl.create(pod, { dryRun: 'All' }), 'the restricted Pod Security Standard admits it')
  t.equal(await kubectl.get(SERVICE, 'charted/edge'), undefined, 'what listens on loopback gets no Service')

  const root = await mkdtemp(plane.path('pod-'))
  const [{ args, volumeMounts }] = spec.containers
  const mountOf = (volume) => join(root, volumeMounts.find(({ name }) => name === volume).mountPath)
  const { data } = await kubectl.get(SECRET, `charted/${spec.volumes[0].secret.secretName}`)
  for (const [path, content] of [
    [mountOf('config'), Buffer.from(data['gatehouse.yaml'], 'base64')],
    [join(mountOf('secrets'), 'admin'), 'from-a-file'],
  ]) {
    await mkdir(dirname(path), { recursive: true })
    await writeFile(path, content)
  }
  t.equal(await readFile(mountOf('config'), 'utf8'), config, 'the configuration arrives unchanged')
  const url = await gatehouse(
    t,
    args.map((arg) => arg.replace('=/', `=${root}/`)),
  ).listening()
  t.equal((await fetch(`${url}/admin/api/status`, { headers: { authorization: 'Bearer from-a-file' } })).status, 200)
  await t.resolves(readFile(join(mountOf('state'), 'table/CURRENT')), 'the table is on the volume')

  t.fits(await install('listen: { host: 0.0.0.0, port: "9000" }\nclusters: {}'), { code: 0 })
  t.notSame((await templateOf()).metadata.annotations, metadata.annotations, 'a new configuration replaces the pod')
  t.fits(await kubectl.get(SERVICE, 'charted/edge'), {
    spec: { selector: metadata.labels, ports: [{ targetPort: 9000 }] },
  })

  t.fits(await helm('uninstall edge -n charted'), { code: 0 })
  t.equal(await kubectl.get(DEPLOYMENT, 'charted/edge'), undefined)
  t.equal((await kubectl.get(CLAIM, 'charted/edge-state')).metadata.deletionTimestamp, undefined)
})

t.test('the pod follows the configuration', async (t) => {
  t.fits(await rendered(IN_CLUSTER), {
    kinds: ['Deployment', 'PersistentVolumeClaim', 'Secret'],
    pod: { serviceAccountName: 'gatehouse' },
    container: { image: 'local/gatehouse:0.1.0' },
  })
  const mounts = async (state) =>
    (await rendered(`state: ${state}\nclusters: {}`)).container.volumeMounts.map((it) => it.mountPath)
  t.ok((await mounts('{ directory: /var/lib/gatehouse }')).includes('/var/lib/gatehouse'))
  t.ok((await mounts('{ directory: ./state/ }')).includes('/etc/gatehouse/state'))

  const fleet = `
    x-pod: &pod { inCluster: true, outbound: true }
    listen: { host: '::', tls: { certFile: secrets/tls.crt, keyFile: secrets/tls.key } }
    state: { table: gatehouse-prod }
    clusters: { factory: { <<: *pod }, shop: { <<: *pod, namespace: elsewhere } }`
  t.fits(await rendered(fleet, '--set clusters={factory},replicas=2,envSecret=keys,nodeSelector.pool=edge'), {
    kinds: ['Deployment', 'Secret', 'Service'],
    pod: { serviceAccountName: 'gatehouse', nodeSelector: { pool: 'edge' } },
    container: {
      args: ['serve', '--config=/etc/gatehouse/gatehouse.yaml', '--cluster=factory'],
      envFrom: [{ secretRef: { name: 'keys' } }],
      readinessProbe: { httpGet: { scheme: 'HTTPS' } },
    },
  })
  t.fits(
    (await rendered(fleet)).pod,
    { automountServiceAccountToken: false },
    'it runs no cluster that needs the token',
  )
})

t.test('what could not run is refused', async (t) => {
  for (const [config, flags, message] of [
    ['', '', /--set-file config=gatehouse.yaml/],
    ['clusters: {', '', /config is not valid YAML/],
    [IN_CLUSTER, '--set image.repository=', /--set image.repository=/],
    [IN_CLUSTER, '--set replicas=2', /embedded store is for one process/],
    [IN_CLUSTER, '--set replica=2', /replica/],
    [IN_CLUSTER, '-n default', /Install with --namespace gatehouse-system/],
  ])
    await t.rejects(rendered(config, flags), message)
})
