import type { ClusterSettings } from '../config/cluster.ts'
import type { Clock, Secrets } from '../contract/index.ts'
import type { Connection } from '../kube/api.ts'
import { byIam, byKubeconfig, byPod, byToken } from '../kube/connection.ts'
import { accessTokens } from '../providers/gcp/auth.ts'

/** The way to a cluster that its settings name. It makes no call until it is used. */
export function connectionTo(settings: ClusterSettings, secrets: Secrets, clock: Clock = Date): Connection {
  const { kubeconfig, context, server, certificateAuthority, token, eks, gke, inCluster } = settings
  if (kubeconfig) return byKubeconfig(kubeconfig, context, secrets, clock)
  if (inCluster) return byPod(secrets, clock)
  if (eks) return byIam(eks, settings, secrets, clock)
  const bearer = gke ? accessTokens(gke, secrets, clock) : token && (() => secrets.read(token))
  if (!server || !bearer) throw new Error('The configuration names no way to reach the cluster')
  return byToken({ server, certificateAuthority }, bearer, secrets, clock)
}
