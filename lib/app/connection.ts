export { connectionTo } from '../kube/connection.ts'
