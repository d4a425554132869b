{{/* What nodes and routers have in common. These take $. */}}

{{/* The flags for the cluster, its etcd, TLS and the log. */}}
{{- define "bloomery.serverArgs" -}}
{{- $external := .Values.externalEtcd -}}
{{- $urls := $external.urls -}}
{{- if not $urls -}}
{{- range include "bloomery.etcdHosts" . | fromJsonArray }}{{ $urls = append $urls (print "https://" . ":2379") }}{{ end -}}
{{- end -}}
- --cluster={{ include "bloomery.cluster" . }}
- --cluster-secret-file=/secrets/credentials/cluster-secret
- --etcd={{ join "," $urls }}
{{- if or (not $external.urls) $external.caSecret }}
- --etcd-ca=/secrets/etcd/ca.crt
{{- end }}
{{- if or (not $external.urls) $external.clientSecret }}
- --etcd-cert=/secrets/etcd/tls.crt
- --etcd-key=/secrets/etcd/tls.key
{{- end }}
{{- with $external.user }}
- {{ print "--etcd-user=" . | quote }}
- --etcd-password-file=/secrets/etcd/password
{{- end }}
{{- if .Values.tls.enabled }}
- --tls-cert=/secrets/tls/tls.crt
- --tls-key=/secrets/tls/tls.key
- --tls-ca=/secrets/tls/ca.crt
{{- end }}
- --log-level={{ .Values.log.level }}
- --log-format={{ .Values.log.format }}
{{- end }}

{{/* The members of the chart's own etcd, as a JSON list. */}}
{{- define "bloomery.etcdHosts" -}}
{{- $hosts := list -}}
{{- range until (int .Values.etcd.count) -}}
{{- $hosts = append $hosts (printf "%s-etcd-%d.%s" (include "bloomery.name" $) . (include "bloomery.host" (list $ "etcd"))) -}}
{{- end -}}
{{- toJson $hosts -}}
{{- end }}

{{/* Empty for an outside etcd that needs no credentials. */}}
{{- define "bloomery.etcdSources" -}}
{{- $external := .Values.externalEtcd -}}
{{- if not $external.urls }}
{{ include "bloomery.secretSource" (list (include "bloomery.etcdSecret" .) "ca.crt" "tls.crt" "tls.key") }}
{{- end }}
{{- with $external.caSecret }}
{{ include "bloomery.secretSource" (list . "ca.crt") }}
{{- end }}
{{- with $external.clientSecret }}
{{ include "bloomery.secretSource" (list . "tls.crt" "tls.key") }}
{{- end }}
{{- with $external.passwordSecret }}
{{ include "bloomery.secretSource" (list . "password") }}
{{- end }}
{{- end }}

{{- define "bloomery.serverMounts" -}}
- {name: credentials, mountPath: /secrets/credentials, readOnly: true}
{{- if include "bloomery.etcdSources" . }}
- {name: etcd, mountPath: /secrets/etcd, readOnly: true}
{{- end }}
{{- if .Values.tls.enabled }}
- {name: tls, mountPath: /secrets/tls, readOnly: true}
{{- end }}
{{- end }}

{{/* (list $ KEY...), with the keys of the credentials that the process needs. */}}
{{- define "bloomery.serverVolumes" -}}
{{- $ := first . -}}
- name: credentials
  projected:
    defaultMode: 0440
    sources: {{- include "bloomery.secretSource" (prepend (rest .) (include "bloomery.credentialsSecret" $)) | nindent 6 }}
{{- with include "bloomery.etcdSources" $ }}
- name: etcd
  projected:
    defaultMode: 0440
    sources: {{- trim . | nindent 6 }}
{{- end }}
{{- if $.Values.tls.enabled }}
- name: tls
  projected:
    defaultMode: 0440
    sources: {{- include "bloomery.secretSource" (list (include "bloomery.tlsSecret" $) "ca.crt" "tls.crt" "tls.key") | nindent 6 }}
{{- end }}
{{- end }}

{{/* Takes a container's resources. With no CPU limit, a process would start a thread for each core of the machine. */}}
{{- define "bloomery.threads" -}}
{{- with (.limits).cpu | default (.requests).cpu }}{{ include "bloomery.quantity" . | ceil | int }}{{ end -}}
{{- end }}

{{- define "bloomery.livenessProbe" -}}
httpGet: {path: /healthz, port: http, scheme: {{ include "bloomery.scheme" . | upper }}}
periodSeconds: 10
timeoutSeconds: 5
failureThreshold: 6
{{- end }}
