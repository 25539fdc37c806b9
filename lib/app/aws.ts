export { AWS_TIMEOUTS } from '../support/agents.ts'
