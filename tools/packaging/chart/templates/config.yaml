apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "sandboxer.labels" . | nindent 4 }}
data:
  sandboxer.conf: |
    {{- include "sandboxer.conf" . | nindent 4 }}
