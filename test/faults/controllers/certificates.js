import { INGRESS } from '../../../lib/kube/kinds.ts'
import { MINUTE } from '../../../lib/support/time.ts'
import { acmeCertificate, acmeWorld } from '../../acme/setup.js'
import { startAws } from '../../certificates/aws.js'
import { certificate, computeWorld, entriesOf, MCRT, naming, PRE_SHARED } from '../../certificates/setup.js'
import { startWorld } from '../../support/world.js'

const domainOf = ({ name, prefix }) => `${prefix}.${name}.example.com`

/** `issued(context)` gives the domains of each certificate by its reference, and `issue(context)` makes all active. */
function description({ name, start, provider, ingressClassName, annotation, issued, issue }) {
  async function attachments({ world }) {
    const ingresses = await world.kubectl.list(INGRESS)
    return ingresses.map((ingress) => [ingress.metadata.name, entriesOf(ingress, annotation)])
  }
  const setting =
    (change) =>
    ({ certificates }) => ({ certificates: { ...certificates, ...change(certificates) } })
  return {
    name,
    start: async (scope, options) => ({ ...(await start(scope, options)), balancers: new Map() }),
    objects: {
      Certificate: {
        kind: MCRT,
        variants: { prefix: ['www', 'shop'], valid: [true, true, true, false] },
        manifest: (edit) => certificate(edit.name, edit.valid ? [domainOf(edit)] : [domainOf(edit), domainOf(edit)]),
      },
      Ingress: {
        kind: INGRESS,
        names: ['one', 'two'],
        variants: { names: ['a,b', 'b,c', 'a', ''] },
        usual: (name) => name === 'two' && { names: 'b,c' },
        manifest: ({ name, names }) => naming(name, names, { ingressClassName }),
      },
    },
    settings: {
      'no overlap': setting(() => ({ overlap: '0s' })),
      'another class': setting((own) => ({ [provider]: { ...own[provider], ingressClasses: ['other'] } })),
    },
    async ripen(context) {
      await issue(context)
      await context.world.resync()
    },
    expected({ Certificate, Ingress }) {
      const domains = (names) => Certificate.filter(({ name }) => names.includes(name)).map(domainOf)
      const attached = Ingress.flatMap(({ name, names }) => domains(names.split(',')).map((it) => `${name} ${it}`))
      return [Certificate.map(domainOf).sort(), attached.sort()]
    },
    async actual(context) {
      const domains = await issued(context)
      const attached = (await attachments(context)).flatMap(([name, entries]) =>
        entries.map((reference) => `${name} ${domains.get(reference)}`),
      )
      return [[...domains.values()].sort(), attached.sort()]
    },
    /** An Ingress that is missing, or that no one has annotated yet, has detached nothing. */
    async serving(context) {
      const { world, balancers } = context
      for (const ingress of await world.kubectl.list(INGRESS)) {
        const { name, uid, annotations } = ingress.metadata
        if (annotation in annotations || balancers.get(name)?.uid === uid)
          balancers.set(name, { uid, entries: entriesOf(ingress, annotation) })
      }
      const attached = [...balancers].flatMap(([name, { entries }]) => entries.map((it) => `${it} on ${name}`))
      return [...(await issued(context)).keys(), ...attached]
    },
  }
}

export const google = description({
  name: 'certificates from Google Cloud',
  start: computeWorld,
  ...{ provider: 'gcp', ingressClassName: 'gce', annotation: PRE_SHARED },
  issued: ({ project }) => new Map([...project.certificates].map(([name, { domains }]) => [name, `${domains}`])),
  issue({ project, compute }) {
    compute.catchUp()
    for (const one of project.certificates.values()) one.status = 'ACTIVE'
  },
})

export const acm = description({
  name: 'certificates from ACM',
  async start(scope, options) {
    const aws = await startAws(scope)
    await aws.addZone('example.com')
    return { aws, world: await startWorld(scope, { sections: { certificates: { acm: aws.settings } }, ...options }) }
  },
  ...{ provider: 'acm', ingressClassName: 'alb', annotation: 'alb.ingress.kubernetes.io/certificate-arn' },
  async issued({ aws }) {
    const { CertificateSummaryList } = await aws.acm.listCertificates({})
    return new Map(CertificateSummaryList.map(({ CertificateArn, DomainName }) => [CertificateArn, DomainName]))
  },
  async issue({ aws }) {
    for (const arn of await aws.arns()) aws.states.set(arn, { Status: 'ISSUED' })
  },
})

/** What `read` says of each Secret. */
const eachSecret = async ({ secrets }, read) =>
  Promise.all((await secrets()).map(async (name) => `${name} ${await read(name)}`))

export const acme = {
  name: 'certificates from ACME',
  start: (scope, options) => acmeWorld(scope, { ...options, settings: { propagationDelay: '0s' } }),
  objects: {
    Certificate: {
      kind: MCRT,
      variants: { prefix: ['www', '*'], valid: [true, true, true, false] },
      manifest: (edit) => acmeCertificate(edit.name, ...Array(edit.valid ? 1 : 2).fill(domainOf(edit))),
    },
  },
  settings: {
    'fewer domains': ({ certificates }) => ({
      certificates: { acme: { ...certificates.acme, domains: ['a.example.com'] } },
    }),
  },
  async ripen({ world }) {
    await world.resync()
    await world.advance(MINUTE)
  },
  expected: ({ Certificate }) => [Certificate.map((edit) => `${edit.name} ${domainOf(edit)}`).sort(), []],
  actual: async (context) => [await eachSecret(context, context.namesIn), context.challenges()],
  serving: (context) => eachSecret(context, context.serialIn),
}
