import type { Routing } from '../../contract/index.ts'

export const routing: Routing = { name: 'ngrok', watches: [], route: () => [] }
