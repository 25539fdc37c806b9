/** What both of a pod's scripts begin with. They are POSIX sh, for dash and BusyBox. */
export const preamble = (programs: string[]): string => `set -u
export LC_ALL=C
# The first process of a container ignores every signal that it has no handler for.
trap 'exit 0' TERM QUIT

for program in ${programs.join(' ')}; do
  command -v "$program" >/dev/null && continue
  echo "The image has no $program, which reloading in place needs. Use another image, or set nginxGateway.updates to rollout" >&2
  exit 1
done

# The first line of a bundle.
version_of() {
  [ -f "$1" ] && head -n 1 "$1"
}
`

/** The kubelet expands `$(NAME)` in a command, and reads `$$` as one dollar sign. */
export const shellCommand = (script: string): string[] => ['/bin/sh', '-c', script.replaceAll('$', () => '$$')]
