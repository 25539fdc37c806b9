{{- $settings := include "gatehouse.settings" . | fromYaml }}
{{- if and $settings.directory (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-state
  {{- include "gatehouse.metadata" . | nindent 2 }}
  annotations:
    # The table outlives the release, as it outlives a stack.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size | quote }}
{{- end }}
