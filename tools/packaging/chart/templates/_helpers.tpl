{{- define "sandboxer.labels" -}}
app.kubernetes.io/name: sandboxer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sandboxer.conf" -}}
database = /etc/sandboxer-urls/database
bucket = /etc/sandboxer-urls/bucket
domain = {{ .Values.domain }}
https = 0.0.0.0:443
api-https = 0.0.0.0:8443
{{- if .Values.service.sshPorts }}
ssh = 0.0.0.0:22000-{{ add 21999 .Values.service.sshPorts }}
{{- end }}
{{- if .Values.tlsSecretName }}
tls-cert = /etc/sandboxer-tls/tls.crt
tls-key = /etc/sandboxer-tls/tls.key
{{- end }}
{{- range $name, $value := .Values.settings }}
{{ $name }} = {{ $value }}
{{- end }}
{{- end }}

{{- define "sandboxer.health" -}}
httpGet:
  scheme: HTTPS
  port: api
  path: /v1/health
timeoutSeconds: 5
{{- end }}
