import type { Routing } from '../../contract/index.ts'

export const routing = (_settings: object): Routing => ({ name: 'certificates', watches: [], route: () => [] })
