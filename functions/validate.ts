// No function of its own: the webhook loads it at its first admission review.
export { problemsOf } from '../lib/controllers/index.ts'
