import { ABSENT, clusterType, type Driver, type Resource } from '../../contract/index.ts'
import { INGRESS_CLASS } from '../../kube/kinds.ts'
import { eachAlone } from '../../support/batches.ts'

export const CLASS_CONTROLLER = 'nginx.org/ingress-controller'
const TYPE = 'ingress-class'

export const ingressClassType = clusterType(TYPE, 'workload', (name) => ({
  label: TYPE,
  object: { kind: INGRESS_CLASS.kind, name },
}))

/** Ingresses go on naming a class after its controller has gone, so it is never removed. */
export const ingressClassResource = (name: string): Resource => ({ type: TYPE, name, spec: {}, removal: 'retain' })

/**
 * Creates a class that is missing. A class can have any name, so applying it would take the right to patch every
 * IngressClass of the cluster; this needs only `create`.
 */
export const ingressClassDriver: Driver = {
  ...ingressClassType,
  observe: (items, { kube }) =>
    eachAlone(items, async ({ name }) => {
      const live = await kube.get(INGRESS_CLASS, undefined, name)
      return live ? { ownership: 'adoptable', matches: true, outputs: {} } : ABSENT
    }),
  apply: (operations, { kube }) =>
    eachAlone(operations, async ({ name }) => {
      await kube.create({ kind: INGRESS_CLASS, name }, { metadata: { name }, spec: { controller: CLASS_CONTROLLER } })
      return { outputs: {} }
    }),
}
