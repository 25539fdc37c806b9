{{- $settings := include "gatehouse.settings" . | fromYaml }}
{{- if and $settings.directory (gt (int .Values.replicas) 1) }}
{{- fail "The embedded store is for one process. For more replicas, set state.table in the configuration" }}
{{- end }}
{{- $account := .Values.serviceAccountName }}
{{- if and (not $account) $settings.accountNamespace }}
{{- if ne $settings.accountNamespace .Release.Namespace }}
{{- fail (print "Gatehouse's ServiceAccount is in another namespace. Install with --namespace " $settings.accountNamespace) }}
{{- end }}
{{- $account = "gatehouse" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  {{- include "gatehouse.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # The embedded store has one owner, and two releases with different settings would undo each other's work.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "gatehouse.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gatehouse.selector" . | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (sha256sum .Values.config)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- if $account }}
      serviceAccountName: {{ quote $account }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: gatehouse
          {{- $repository := required "Name the image that you built: --set image.repository=REPOSITORY" .Values.image.repository }}
          image: {{ print $repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            - serve
            - --config=/etc/gatehouse/gatehouse.yaml
            {{- range .Values.clusters }}
            - {{ print "--cluster=" . | quote }}
            {{- end }}
          env:
            # For commands that are run with kubectl exec.
            - { name: GATEHOUSE_CONFIG, value: /etc/gatehouse/gatehouse.yaml }
          {{- with .Values.envSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          {{- if $settings.exposed }}
          ports:
            - name: {{ $settings.scheme }}
              containerPort: {{ $settings.port }}
          readinessProbe:
            httpGet: { path: /healthz, port: {{ $settings.scheme }}, scheme: {{ upper $settings.scheme }} }
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/gatehouse/gatehouse.yaml, subPath: gatehouse.yaml, readOnly: true }
            {{- if .Values.fileSecret }}
            - { name: secrets, mountPath: /etc/gatehouse/secrets, readOnly: true }
            {{- end }}
            {{- with $settings.directory }}
            - { name: state, mountPath: {{ quote . }} }
            {{- end }}
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          secret: { secretName: {{ .Release.Name }}-config }
        {{- with .Values.fileSecret }}
        - name: secrets
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- if $settings.directory }}
        - name: state
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (print .Release.Name "-state") | quote }}
        {{- end }}
        - name: tmp
          emptyDir: {}
