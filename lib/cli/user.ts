import { userInfo } from 'node:os'

/** Who runs this command. A container may run under a user id that has no name. */
export function osUser(): string {
  try {
    return userInfo().username
  } catch {
    return `uid ${process.getuid?.() ?? 'unknown'}`
  }
}

/** How the history names someone who works from a configuration, with no token. */
export const localUser = (): string => `${osUser()} (--config)`
