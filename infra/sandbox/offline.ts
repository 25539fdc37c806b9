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

export function goOffline(): void {
  for (const name of Object.keys(process.env))
    if (/^(AWS_|GOOGLE_|GCE_)/.test(name)) Reflect.deleteProperty(process.env, name)
  Object.assign(process.env, OFFLINE_ENV)
}
