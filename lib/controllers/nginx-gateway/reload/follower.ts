import { preamble } from './shell.ts'

/** On the ConfigMap of reports: the version that the Secret holds. Only the ConfigMap may be watched. */
export const VERSION_ANNOTATION = 'gatehouse.dev/version'

/**
 * The command of the only container with a token. It fetches each new bundle into `$INBOX`, and passes the loader's
 * reports on. The nginx container cannot write to any file that this one reads.
 */
export const FOLLOWER = `${preamble(['curl', 'base64', 'grep', 'mkfifo'])}
case $KUBERNETES_SERVICE_HOST in
  *:*) host="[$KUBERNETES_SERVICE_HOST]" ;;
  *) host=$KUBERNETES_SERVICE_HOST ;;
esac

# Call it in a subshell. The token is read each time, since the kubelet renews it.
api() {
  path=$1
  shift
  exec curl -qsSf --globoff --noproxy '*' --connect-timeout 5 --max-time 30 --user-agent nginx-reloader \\
    --cacert "$ACCOUNT/ca.crt" --header @- "$@" \\
    "https://$host:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$NAMESPACE/$path" <<EOF
Authorization: Bearer $(cat "$ACCOUNT/token")
EOF
}

hand_over() {
  mv "$INBOX/next" "$INBOX/current" && echo >&3
}

# The data comes after the labels and annotations, which could have the same key.
fetch() {
  (api "secrets/$SECRET" --output "$SCRATCH/secret") &&
    tr ',{}' '\\n\\n\\n' <"$SCRATCH/secret" | grep '^"current":"' | tail -n 1 | cut -d '"' -f 4 | base64 -d >"$INBOX/next" &&
    [ -s "$INBOX/next" ] && hand_over
}

# The kubelet renews the mounted copy too, though late. It is taken only if its serial number is higher.
take_mounted() {
  cp "$MOUNTED/current" "$INBOX/next" || return
  mounted=$(version_of "$INBOX/next")
  held=$(version_of "$INBOX/current") || held=0
  [ "\${mounted%%-*}" -gt "\${held%%-*}" ] && hand_over
}

# Only characters that JSON spells as they are get through.
send_reports() {
  while read -r line <&4; do
    report=$(printf %.600s "$line" | tr -cd ' -~' | tr '"\\\\<>&' "'/()+")
    [ "$report" = "$(cat "$SCRATCH/reported" 2>/dev/null)" ] && continue
    until (api "configmaps/$REPORTS" --request PATCH --output /dev/null \\
      --header 'Content-Type: application/merge-patch+json' --data "{\\"data\\":{\\"$POD\\":\\"$report\\"}}"); do
      sleep 2
    done
    printf %s "$report" >"$SCRATCH/reported"
  done
}

# Our report is lost if the ConfigMap was made again or edited.
repeat_report() {
  case $1 in *"\\"$POD\\":\\"$(cat "$SCRATCH/reported" 2>/dev/null)\\""*) return ;; esac
  rm -f "$SCRATCH/reported"
  echo >&3
}

follow() {
  seen=
  while read -r event; do
    case $event in
      '{"type":"ADDED"'*) repeat_report "$event" ;;
      '{"type":"ERROR"'*) printf '%s\\n' "$event" >&2 && return 1 ;;
    esac
    case $event in *'"${VERSION_ANNOTATION}":"'*) ;; *) continue ;; esac
    wanted=\${event#*'"${VERSION_ANNOTATION}":"'}
    wanted=\${wanted%%'"'*}
    [ "$wanted" = "$seen" ] || [ "$wanted" = "$(version_of "$INBOX/current")" ] || fetch || return
    seen=$wanted
  done
  [ -n "$seen" ]
}

rm -f "$SCRATCH/reported"
for pipe in "$SCRATCH/events" "$INBOX/wake" "$INBOX/reports"; do
  [ -p "$pipe" ] || mkfifo "$pipe" || exit
done
exec 3<>"$INBOX/wake" 4<>"$INBOX/reports"
take_mounted
send_reports &
sender=$!

# A watch begins with the object as the API server has it cached, so none depends on the one before.
pause=0
while kill -0 "$sender"; do
  touch "$SCRATCH/alive"
  api "configmaps?watch=1&resourceVersion=0&fieldSelector=metadata.name%3D$REPORTS&timeoutSeconds=60" --no-buffer --max-time 70 >"$SCRATCH/events" &
  watch=$!
  if follow <"$SCRATCH/events"; then
    pause=0
  else
    kill "$watch" 2>/dev/null
    take_mounted
    [ "$pause" -ge 5 ] || pause=$((pause + 1))
    sleep "$pause"
  fi
  wait "$watch"
done
exit 1
`

/** It goes round at least every few minutes, whether or not the API server answers. */
export const FOLLOWER_LIVES = '[ $(($(date +%s) - $(date -r "$SCRATCH/alive" +%s))) -lt 300 ]'
