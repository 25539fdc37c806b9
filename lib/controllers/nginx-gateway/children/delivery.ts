import type { Resource } from '../../../contract/index.ts'
import type { ProxySpec } from '../proxy-schema.ts'
import type { Progress } from '../reload/reports.ts'
import type { Site } from '../site.ts'
import { CERTIFICATES_DIRECTORY, certificateFiles, CONFIG_FILE, configuration } from './configuration.ts'
import type { Family } from './family.ts'
import type { Runtime } from './pod.ts'

/** A site, and the nginx that is to serve it. */
export interface Order {
  family: Family
  proxy: ProxySpec
  site: Site
  image: string
  program: string
  /** NGINX Plus's directives for the top level, and ours for the `http` block. */
  frame: { licence: string[]; http: string[] }
  workerShutdownTimeout: number
}

/** How a site gets to the pods. */
export interface Delivery {
  /** What a pod cannot start without. */
  needed: Resource[]
  others: Resource[]
  runtime: Runtime
  /** Only pods that reload report any. */
  progress?: Progress
}

/** The pods mount one version, and are replaced for the next. */
export function byRollout({ family, site, program, frame }: Order): Delivery {
  const config = site.render({ directory: CERTIFICATES_DIRECTORY, main: frame.licence, http: frame.http })
  const files = [configuration(family, config), ...certificateFiles(family, site.files)]
  return {
    needed: files.map(({ resource }) => resource),
    others: [],
    runtime: {
      nginx: {
        command: [program, '-e', 'stderr', '-c', CONFIG_FILE, '-g', 'daemon off;'],
        volumeMounts: files.map(({ mount }) => mount),
      },
      sidecars: [],
      volumes: files.map(({ volume }) => volume),
    },
  }
}
