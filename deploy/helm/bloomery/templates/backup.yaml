{{- if .Values.backup.claim }}
{{- $backup := .Values.backup }}
{{- $cluster := include "bloomery.cluster" . }}
{{- /* The restore is a CronJob that never runs by itself, to be the pattern for `kubectl create job --from`. */}}
{{- range $job := list "backup" "restore" }}
{{- $isBackup := eq $job "backup" }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "bloomery.metadata" (list $ $job) | nindent 2 }}
spec:
  schedule: {{ $isBackup | ternary $backup.schedule "0 0 31 2 *" | quote }}
  timeZone: Etc/UTC
  suspend: {{ or $backup.suspend (not $isBackup) }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- if $isBackup }}
      backoffLimit: 2
      activeDeadlineSeconds: {{ int $backup.deadlineSeconds }}
      {{- else }}
      backoffLimit: 0
      {{- end }}
      template:
        metadata: {{- include "bloomery.podMetadata" (list $ "backup") | nindent 10 }}
        spec: {{- include "bloomery.podSettings" (list $ "backup") | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: {{ $job }}
              {{- include "bloomery.containerSettings" (list $ "backup") | nindent 14 }}
              command: [bash, /scripts/{{ $job }}.sh]
              {{- if $isBackup }}
              args: {{ concat (list (print "/backups/" $cluster) (int $backup.keep | toString)) $backup.extraArgs | toJson }}
              {{- else }}
              args: {{ prepend $backup.restoreArgs (print "/backups/" ($backup.restoreFrom | default $cluster)) | toJson }}
              {{- end }}
              {{- $token := $isBackup | ternary "read-token" "token" }}
              env:
                - {name: BLOOMERY_URL, value: "{{ include "bloomery.scheme" $ }}://{{ include "bloomery.host" (list $ "router") }}:7600"}
                - {name: BLOOMERY_TOKEN_FILE, value: /secrets/{{ $token }}}
                {{- if $.Values.tls.enabled }}
                - {name: BLOOMERY_CA_FILE, value: /secrets/ca.crt}
                {{- end }}
              volumeMounts:
                - {name: backups, mountPath: /backups, readOnly: {{ not $isBackup }}}
                - {name: scripts, mountPath: /scripts, readOnly: true}
                - {name: secrets, mountPath: /secrets, readOnly: true}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: {{ quote $backup.claim }}}
            - name: scripts
              configMap: {name: {{ include "bloomery.name" $ }}-scripts}
            - name: secrets
              projected:
                defaultMode: 0440
                sources: {{- include "bloomery.secretSource" (list (include "bloomery.credentialsSecret" $) $token) | nindent 18 }}
                  {{- if $.Values.tls.enabled }}
                  {{- include "bloomery.secretSource" (list (include "bloomery.tlsSecret" $) "ca.crt") | nindent 18 }}
                  {{- end }}
{{- end }}
{{- end }}
