import type { KubeObject } from '../../contract/index.ts'
import { kindOf } from '../../kube/kinds.ts'

const NGROK = 'ngrok.k8s.ngrok.com/v1alpha1'

export const AGENT = kindOf(NGROK, 'AgentEndpoint', 'agentendpoints')
export const CLOUD = kindOf(NGROK, 'CloudEndpoint', 'cloudendpoints')
export const POLICY = kindOf(NGROK, 'NgrokTrafficPolicy', 'ngroktrafficpolicies')
export const DOMAIN = kindOf('ingress.k8s.ngrok.com/v1alpha1', 'Domain', 'domains')

export const KINDS = [DOMAIN, POLICY, CLOUD, AGENT]

/** The operator writes the first, and is moving to the second. */
export const FINALIZERS = ['k8s.ngrok.com/finalizer', 'ngrok.com/finalizer']

export const hasOurFinalizer = ({ metadata }: KubeObject): boolean =>
  !!metadata.finalizers?.some((name) => FINALIZERS.includes(name))
