/** Left alone, an AWS client waits for an answer for ever. */
export const AWS_TIMEOUTS = { connectionTimeout: 3000, requestTimeout: 8000, throwOnRequestTimeout: true }
