/** What every operator's command takes. */
export interface Options {
  config?: string
  url?: string
  token?: string
  tokenFile?: string
  awsRegion?: string
  cluster?: string
  json?: boolean
  verbose?: boolean
}

/** Manifests to lay over the cluster. */
export interface Files {
  filename?: string[]
  namespace?: string
}
