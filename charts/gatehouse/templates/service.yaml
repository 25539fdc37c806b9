{{- $settings := include "gatehouse.settings" . | fromYaml }}
{{- if $settings.exposed }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  {{- include "gatehouse.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "gatehouse.selector" . | nindent 4 }}
  ports:
    - name: {{ $settings.scheme }}
      port: {{ $settings.port }}
{{- end }}
