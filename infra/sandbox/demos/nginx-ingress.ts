import { placeOf } from '../../../lib/contract/index.ts'
import type { NginxIngressController } from '../../../lib/controllers/nginx-ingress/crd.ts'
import { NGINX_INGRESS_CONTROLLER } from '../../../lib/controllers/nginx-ingress/kinds.ts'
import { SHARED_ROLE } from '../../../lib/controllers/nginx-ingress/role.ts'
import { userName, type Binding } from '../../../lib/controllers/nginx-ingress/subjects.ts'
import { WORKLOADS } from '../../../lib/controllers/nginx-ingress/workload.ts'
import { CLUSTER_ROLE_BINDING } from '../../../lib/kube/kinds.ts'
import type { Workload } from '../../../lib/kube/objects.ts'
import type { StartDemo } from './demo.ts'

export const nginxIngressDemo: StartDemo = ({ kubectl }) => {
  async function describe(object: NginxIngressController): Promise<string[]> {
    const workloads = await Promise.all(WORKLOADS.map((kind) => kubectl.get<Workload>(kind, placeOf(object.metadata))))
    return workloads
      .filter((workload) => workload !== undefined)
      .map(
        ({ kind, spec }) => `${kind} ${placeOf(object.metadata)} -> ${spec?.template.spec?.containers[0]?.image ?? ''}`,
      )
  }

  return Promise.resolve({
    title: 'NGINX Ingress Controller',
    simulated: [],
    sections: { nginxIngress: { namespaces: ['edge'] } },
    examples: ['nginx-ingress.yaml'],
    async report() {
      const objects = await kubectl.list<NginxIngressController>(NGINX_INGRESS_CONTROLLER)
      const binding = await kubectl.get<Binding>(CLUSTER_ROLE_BINDING, SHARED_ROLE)
      return {
        lines: [
          ...(await Promise.all(objects.map(describe))).flat(),
          ...(binding?.subjects ?? []).map((subject) => `${SHARED_ROLE} -> ${userName(subject)}`),
        ],
        settled: objects.some(({ status }) => status?.deployed),
      }
    },
    close: () => Promise.resolve(),
  })
}
