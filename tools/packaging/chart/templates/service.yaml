apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "sandboxer.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "sandboxer.labels" . | nindent 4 }}
  ports:
    - { name: https, port: 443 }
    - { name: api, port: 8443 }
    {{- range until (int .Values.service.sshPorts) }}
    - { name: ssh-{{ . }}, port: {{ add 22000 . }} }
    {{- end }}
