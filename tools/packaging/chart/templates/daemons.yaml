apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "sandboxer.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "sandboxer.labels" . | nindent 6 }}
  # Two daemons cannot share a state folder.
  updateStrategy:
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
  minReadySeconds: 5
  template:
    metadata:
      labels: {{- include "sandboxer.labels" . | nindent 8 }}
      annotations:
        sandboxer/settings: {{ include "sandboxer.conf" . | sha256sum | quote }}
    spec:
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Saving what could not be moved gets 30 minutes, as under systemd.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 1800 }}
      containers:
        - name: sbxd
          image: {{ required "give --set image=REGISTRY/sandboxer:TAG; 'make image' builds it" .Values.image | quote }}
          args: ["--node-name=$(NODE_NAME)"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
          # Its root helper makes jails, TAPs and cgroups.
          securityContext:
            privileged: true
          resources: {{- toYaml .Values.resources | nindent 12 }}
          ports:
            - { name: https, containerPort: 443 }
            - { name: api, containerPort: 8443 }
            - { name: nodes, containerPort: 7902 }
          # None of these asks the database: a restart would not bring that back.
          startupProbe:
            {{- include "sandboxer.health" . | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            {{- include "sandboxer.health" . | nindent 12 }}
            periodSeconds: 5
          # Patient, since a restart of the pod ends its guests.
          livenessProbe:
            {{- include "sandboxer.health" . | nindent 12 }}
            periodSeconds: 30
            failureThreshold: 10
          lifecycle:
            preStop:
              exec:
                command: [timeout, {{ int .Values.drainSeconds | quote }}, sbx, node, drain, self, --until-restart]
          volumeMounts:
            - { name: state, mountPath: /var/lib/sandboxer }
            - { name: cgroups, mountPath: /sys/fs/cgroup }
            - { name: config, mountPath: /etc/sandboxer, readOnly: true }
            - { name: urls, mountPath: /etc/sandboxer-urls, readOnly: true }
            {{- if .Values.tlsSecretName }}
            - { name: tls, mountPath: /etc/sandboxer-tls, readOnly: true }
            {{- end }}
      volumes:
        - name: state
          hostPath: { path: {{ .Values.hostPath | quote }}, type: DirectoryOrCreate }
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: config
          configMap: { name: {{ .Release.Name | quote }} }
        - name: urls
          secret: { secretName: {{ .Values.secretName | quote }}, defaultMode: 256 }
        {{- if .Values.tlsSecretName }}
        - name: tls
          secret: { secretName: {{ .Values.tlsSecretName | quote }}, defaultMode: 256 }
        {{- end }}
