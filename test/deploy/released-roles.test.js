import { readFile } from 'node:fs/promises'
import { parse, stringify } from 'yaml'
import { parseConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { rightsFor } from '../../lib/manifests/install.ts'
import t from '../support/tap.js'

const released = parse(await readFile(new URL('../fixtures/released-roles.yaml', import.meta.url), 'utf8'))

/** Every single right that these rules grant. With no namespace or name, it is for all. */
const rightsIn = (rules, namespace) =>
  rules.flatMap(({ apiGroups, resources, verbs, resourceNames = [undefined] }) =>
    apiGroups.flatMap((group) =>
      resources.flatMap((resource) =>
        verbs.flatMap((verb) => resourceNames.map((name) => ({ group, resource, verb, namespace, name }))),
      ),
    ),
  )

const covers = (granted, needed) =>
  Object.entries(granted).every(([field, value]) => value === undefined || value === needed[field])

for (const { sections, roles } of released)
  t.test(`${Object.keys(sections)} needs no right that the release did not ask for`, async (t) => {
    const config = parseConfig(stringify({ clusters: { prod: { inCluster: true, ...sections } } }), 'gatehouse.yaml')
    const { cluster, byNamespace } = rightsFor(modulesFor(config.clusters.prod), 'gatehouse-system')
    const needed = [[undefined, cluster], ...byNamespace].flatMap(([namespace, rules]) => rightsIn(rules, namespace))
    const granted = roles.flatMap(({ namespace, rules }) => rightsIn(rules, namespace))
    t.ok(needed.length > 0)
    t.strictSame(
      needed.filter((right) => !granted.some((other) => covers(other, right))),
      [],
    )
  })
