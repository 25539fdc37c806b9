import { preamble } from './shell.ts'

/** The loader writes this file beside nginx.conf, which must include it in its `http` block. */
export const VERSION_FILE = 'version.conf'

/**
 * The command of the nginx container, which has no token. It becomes nginx, and leaves behind a process that loads
 * each bundle that the follower puts into `$INBOX`, and answers with a report.
 */
export const LOADER = `${preamble(['curl', 'gzip', 'tar', 'grep', 'sed'])}
master=$$
serving=none
refusal=

newest() {
  if [ -f "$INBOX/current" ]; then echo "$INBOX/current"; else echo "$MOUNTED/current"; fi
}

# Unpacks a bundle into next/ and tests it. Sets $version, and $words if it fails.
prepare() {
  rm -rf "$WORK/next"
  mkdir -p "$WORK/next/files" "$WORK/files"
  cp "$1" "$WORK/next/bundle"
  version=$(version_of "$WORK/next/bundle")
  words=$(unpack 2>&1 && "$PROGRAM" -t -q -e stderr -c "$WORK/next/nginx.conf" 2>&1)
}

unpack() {
  { read -r _ && gzip -dc; } <"$WORK/next/bundle" | tar -xmf - -C "$WORK/next" || return
  [ -d "$(files_of "$version")" ] || mv "$WORK/next/files" "$(files_of "$version")"
  echo "server { listen unix:$WORK/version.sock; access_log off; return 200 '$version'; }" >"$WORK/next/${VERSION_FILE}"
}

files_of() {
  echo "$WORK/files/\${1##*-}"
}

put_in_place() {
  mv "$WORK/next/nginx.conf" "$WORK/next/${VERSION_FILE}" "$WORK"
  : >"$WORK/emerg.log"
}

children() {
  grep -ls "^PPid:.$master\\$" /proc/[0-9]*/status | sed 's/[^0-9]//g'
}

# An old worker takes new connections until its title says that it is shutting down.
any_accepts() {
  for pid; do
    title=
    read -r title 2>/dev/null <"/proc/$pid/cmdline"
    case $title in *'shutting down'*) ;; *'nginx: worker process'*) return 0 ;; esac
  done
  return 1
}

# Waits until nginx answers with $version and the given workers have stepped back. It can still refuse what it has
# tested, as when a port is taken; it tries that a few times before it gives up.
await_version() {
  tries=6000
  while [ $((tries -= 1)) -gt 0 ]; do
    answer=$(curl -qs --noproxy '*' --max-time 5 --unix-socket "$WORK/version.sock" http://localhost/)
    [ "$answer" = "$version" ] && ! any_accepts "$@" && return
    if grep -qv 'bind() to .* in use' "$WORK/emerg.log"; then
      words=$(cat "$WORK/emerg.log")
      return 1
    fi
    sleep 0.03
  done
  words='nginx did not begin to serve it'
  return 1
}

accept() {
  serving=$version
  refusal=
  mv "$WORK/next/bundle" "$WORK/good"
  echo "Serving the configuration $version" >&2
}

refuse() {
  reason=$(printf '%s\\n' "$words" | sed -n 's/^[^[]*\\[emerg\\] \\([0-9#]*: \\)*//p' | sed "s|$WORK/next/||g; q")
  refusal="refused $version $(printf %s "\${reason:-$words}" | tr '\\n' ' ')"
  printf '%s\\n' "nginx $refusal" >&2
}

# Old workers open password files at every request, so a set of files stays until its last worker has gone.
sweep() {
  for files in "$WORK"/files/*; do
    [ "$files" = "$(files_of "$serving")" ] && continue
    for pid in $(cat "$files/.users" 2>/dev/null); do
      [ "$pid" != "$loader" ] && [ -d "/proc/$pid" ] && continue 2
    done
    rm -rf "$files"
  done
}

reload() {
  prepare "$1" || return
  old=$(children)
  echo "$old" >"$(files_of "$serving")/.users"
  put_in_place
  kill -s HUP "$master"
  await_version $old
}

connect() {
  until [ -p "$INBOX/reports" ]; do sleep 0.1; done
  exec 3<>"$INBOX/wake" 4<>"$INBOX/reports"
}

report() {
  printf '%.1000s\\n' "serving $serving\${refusal:+ $refusal}" >&4
}

# Each round takes the newest bundle, so edits that arrive during a reload become one.
keep_loading() {
  read -r loader _ </proc/self/stat
  echo "$loader" >"$WORK/loader.pid"
  await_version || exit
  accept
  rm -f "$WORK/starting"
  connect
  while :; do
    bundle=$(newest)
    if [ "$(version_of "$bundle")" != "$version" ]; then
      if reload "$bundle"; then accept; else refuse; fi
      sweep
    fi
    report
    read -r _ <&3
  done
}

# The newest bundle that nginx takes. One that it died of while starting comes last.
choose() {
  for bundle in "$INBOX/current" "$WORK/good" "$MOUNTED/current" "$MOUNTED/fallback"; do
    [ -f "$bundle" ] && prepare "$bundle" && [ "$version" != "$(version_of "$WORK/starting")" ] && return
  done
  prepare "$(newest)"
}

echo "$master" >"$WORK/loader.pid"
rm -f "$WORK/version.sock"
until choose; do
  refuse
  connect
  report
  read -r _ <&3
done
echo "$version" >"$WORK/starting"
put_in_place
keep_loading &
exec "$PROGRAM" -e stderr -c "$WORK/nginx.conf" -g "daemon off; error_log $WORK/emerg.log emerg;" 3<&- 4<&-
`

export const LOADER_LIVES = 'kill -0 "$(cat "$WORK/loader.pid")"'
