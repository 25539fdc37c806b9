/** An environment in which no cloud SDK can find a real account, or goes looking for one at a metadata address. */
export const OFFLINE_ENV = {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'sandbox',
  AWS_SECRET_ACCESS_KEY: 'sandbox',
  AWS_REGION: 'us-east-1',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  METADATA_SERVER_DETECTION: 'none',
}

const isProxy = (name: string): boolean => /_proxy$/i.test(name)

/** The environment with the developer's proxy, for a program that installs tools. */
export const installerEnv = (): NodeJS.ProcessEnv => ({
  ...(JSON.parse(process.env.GATEHOUSE_INSTALLER_ENV ?? '{}') as NodeJS.ProcessEnv),
  ...process.env,
})

export function goOffline(): void {
  // They are put aside in a variable, since it may be a child process that installs.
  const proxies = Object.entries(installerEnv()).filter(([name]) => isProxy(name))
  for (const name of Object.keys(process.env))
    if (/^(AWS_|GOOGLE_|GCE_)/.test(name) || isProxy(name)) Reflect.deleteProperty(process.env, name)
  Object.assign(process.env, OFFLINE_ENV, { GATEHOUSE_INSTALLER_ENV: JSON.stringify(Object.fromEntries(proxies)) })
}
