{{- define "gatehouse.selector" -}}
app.kubernetes.io/name: gatehouse
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gatehouse.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "gatehouse.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* What the pod's shape depends on. The configuration is only read, since Helm would change what some of it means. */}}
{{- define "gatehouse.settings" -}}
{{- $config := required "Give the configuration: --set-file config=gatehouse.yaml" .Values.config | fromYaml }}
{{- with $config.Error }}{{ fail (print "config is not valid YAML: " .) }}{{ end }}
{{- $listen := $config.listen | default dict }}
{{- $state := $config.state | default dict }}
exposed: {{ has (toString $listen.host) (list "0.0.0.0" "::") }}
port: {{ dig "port" 8080 $listen | int }}
scheme: {{ if $listen.tls }}https{{ else }}http{{ end }}
{{- if not $state.table }}
{{- $directory := $state.directory | default "data" | toString }}
directory: {{ ternary $directory (print "/etc/gatehouse/" $directory) (isAbs $directory) | clean | quote }}
{{- end }}
{{- range $name, $cluster := $config.clusters }}
{{- $runsHere := ternary (has $name $.Values.clusters) (not $cluster.outbound) (not (empty $.Values.clusters)) }}
{{- if and $runsHere (has (toString $cluster.inCluster) (list "true" "yes" "on")) }}
accountNamespace: {{ $cluster.namespace | default "gatehouse-system" | quote }}
{{- end }}
{{- end }}
{{- end }}
