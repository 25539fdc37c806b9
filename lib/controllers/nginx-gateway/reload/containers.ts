import type { V1EnvVar, V1Probe } from '@kubernetes/client-node'
import type { Runtime } from '../children/pod.ts'
import { workloadOf, type ProxySpec } from '../proxy-schema.ts'
import { FOLLOWER, FOLLOWER_LIVES } from './follower.ts'
import { LOADER, LOADER_LIVES } from './loader.ts'
import { shellCommand } from './shell.ts'

export const FOLLOWER_CONTAINER = 'follower'

/** Where the scripts find each volume, by the variable that tells them. */
export const DIRECTORIES = {
  MOUNTED: '/etc/nginx/gateway',
  INBOX: '/var/run/gatehouse/inbox',
  WORK: '/var/run/gatehouse/work',
  SCRATCH: '/var/run/gatehouse/scratch',
  ACCOUNT: '/var/run/gatehouse/account',
}

type Directory = keyof typeof DIRECTORIES

const volumeName = (directory: Directory): string => `gatehouse-${directory.toLowerCase()}`

function using(readable: Directory[], writable: Directory[], env: V1EnvVar[]) {
  const directories = [...readable, ...writable]
  return {
    env: [...directories.map((name) => ({ name, value: DIRECTORIES[name] })), ...env],
    volumeMounts: directories.map((directory) => ({
      name: volumeName(directory),
      mountPath: DIRECTORIES[directory],
      readOnly: readable.includes(directory) || undefined,
    })),
  }
}

const liveness = (script: string): V1Probe => ({
  exec: { command: shellCommand(script) },
  periodSeconds: 20,
  timeoutSeconds: 10,
})

/** An autoscaler needs requests on every container, and a quota that made nginx have limits wants them here too. */
function followerResources(proxy: ProxySpec) {
  const { limits } = (workloadOf(proxy).container?.resources ?? {}) as { limits?: { cpu?: unknown } }
  return {
    requests: { cpu: '10m', memory: '32Mi' },
    limits: { cpu: limits?.cpu === undefined ? undefined : '250m', memory: '64Mi' },
  }
}

const TOKEN_AND_AUTHORITY = [
  { serviceAccountToken: { path: 'token', expirationSeconds: 3600 } },
  { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
]

/** nginx with its loader, and the follower beside it. They share no process namespace, and only the inbox is written to. */
export function reloadingRuntime(proxy: ProxySpec, program: string, secret: string, reports: string): Runtime {
  const ofPod = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } })
  const identity = [
    { name: 'SECRET', value: secret },
    { name: 'REPORTS', value: reports },
    ofPod('NAMESPACE', 'metadata.namespace'),
    ofPod('POD', 'metadata.name'),
  ]
  const terminationMessagePolicy = 'FallbackToLogsOnError'
  return {
    nginx: {
      command: shellCommand(LOADER),
      ...using(['MOUNTED', 'INBOX'], ['WORK'], [{ name: 'PROGRAM', value: program }]),
      livenessProbe: liveness(LOADER_LIVES),
      terminationMessagePolicy,
    },
    sidecars: [
      {
        name: FOLLOWER_CONTAINER,
        command: shellCommand(FOLLOWER),
        ...using(['MOUNTED', 'ACCOUNT'], ['INBOX', 'SCRATCH'], identity),
        livenessProbe: liveness(FOLLOWER_LIVES),
        terminationMessagePolicy,
        resources: followerResources(proxy),
      },
    ],
    volumes: [
      { name: volumeName('MOUNTED'), secret: { secretName: secret, defaultMode: 0o440 } },
      { name: volumeName('ACCOUNT'), projected: { sources: TOKEN_AND_AUTHORITY, defaultMode: 0o440 } },
      // Private keys stay off the node's disk.
      ...(['INBOX', 'WORK', 'SCRATCH'] as const).map((it) => ({
        name: volumeName(it),
        emptyDir: { medium: 'Memory' },
      })),
    ],
  }
}
