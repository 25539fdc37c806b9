import { REPOSITORY } from '../../support/images.ts'
import type { Spec } from './crd.ts'

const WHOLE_REPOSITORY = new RegExp(`^${REPOSITORY}$`)
const TAG = /^\w[\w.-]{0,127}(@sha256:[0-9a-f]{64})?$/

export const imageOf = ({ image }: Spec): string => `${image.repository}:${image.tag}`

/** The two are joined with a colon, so a tag with a slash in it could name another repository. */
export const isWellFormed = ({ repository, tag }: Spec['image']): boolean =>
  WHOLE_REPOSITORY.test(repository) && TAG.test(tag)

/** Whether the tag names a release before this one. A tag without a version, such as `latest`, is taken to be current. */
export function isBefore({ image }: Spec, major: number, minor = 0): boolean {
  const version = /^v?(\d{1,3})(?:\.(\d+))?(?=$|[-_.@])/.exec(image.tag)
  if (!version) return false
  // `3` follows the newest 3.x.
  const [itsMajor, itsMinor] = [Number(version[1]), Number(version[2] ?? Infinity)]
  return itsMajor < major || (itsMajor === major && itsMinor < minor)
}
