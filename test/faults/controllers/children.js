import { DAEMON_SET, DEPLOYMENT, SERVICE } from '../../../lib/kube/kinds.ts'

/** The workloads and Services in a namespace whose names pass the test. */
export async function children({ kubectl }, namespace, isChild = () => true) {
  const lists = await Promise.all([DAEMON_SET, DEPLOYMENT, SERVICE].map((kind) => kubectl.list(kind, namespace)))
  return lists.flat().filter(({ metadata }) => isChild(metadata.name))
}

export const identities = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name} ${metadata.uid}`)
