# A Secret, since the configuration may hold tokens.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-config
  {{- include "gatehouse.metadata" . | nindent 2 }}
data:
  gatehouse.yaml: {{ .Values.config | b64enc | quote }}
