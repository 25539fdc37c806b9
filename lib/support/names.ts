/** The sources of patterns for one label of a lower-case DNS name, and for a whole name. Neither limits the length. */
export const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?'
export const LABELS = `${LABEL}(\\.${LABEL})*`

export const OBJECT_NAME = new RegExp(`^(?=.{1,253}$)${LABELS}$`)
