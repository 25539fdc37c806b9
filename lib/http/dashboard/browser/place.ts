import { queryString } from './api.ts'

/** Everything that decides what is shown. It lives in the address, so that any view can be linked to. */
export type Place = {
  view: string
  cluster?: string
  search?: string
  health?: string
  next?: string
}

export function currentPlace(): Place {
  const [, view = '', query] = /^#\/(\w*)(.*)/.exec(location.hash) ?? []
  return { ...Object.fromEntries(new URLSearchParams(query)), view }
}

export const addressOf = ({ view, ...query }: Place): string => `#/${view}${queryString(query)}`

/** The address of another view of the cluster that is chosen. */
export const viewAddress = (view: string, more: Partial<Place> = {}): string =>
  addressOf({ view, cluster: currentPlace().cluster, ...more })
