{{/* Helpers of one component take (list $ COMPONENT), and the others take $. */}}

{{/* Leaves room for "-restore" in the 52 characters of a CronJob's name. */}}
{{- define "bloomery.name" -}}
{{- $name := contains "bloomery" .Release.Name | ternary .Release.Name (print .Release.Name "-bloomery") -}}
{{- $name | replace "." "-" | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "bloomery.cluster" -}}
{{- .Values.cluster.name | default (print .Release.Namespace "." .Release.Name) -}}
{{- end }}

{{- define "bloomery.selector" -}}
app.kubernetes.io/name: bloomery
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "bloomery.labels" -}}
{{ include "bloomery.selector" . }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
helm.sh/chart: bloomery-{{ (first .).Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "bloomery.metadata" -}}
name: {{ include "bloomery.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "bloomery.labels" . | nindent 2 }}
{{- end }}

{{/* The DNS name of the component's Service. */}}
{{- define "bloomery.host" -}}
{{- $ := first . -}}
{{ include "bloomery.name" $ }}-{{ last . }}.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}
{{- end }}

{{- define "bloomery.scheme" }}{{ .Values.tls.enabled | ternary "https" "http" }}{{ end }}

{{- define "bloomery.anyAddress" }}{{ .Values.ipv6 | ternary "[::]" "0.0.0.0" }}{{ end }}

{{- define "bloomery.image" -}}
{{- $repository := required "set image.repository to where you pushed Bloomery's image" .Values.image.repository -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "bloomery.credentialsSecret" -}}
{{- .Values.existingSecret | default (print (include "bloomery.name" .) "-credentials") -}}
{{- end }}

{{- define "bloomery.tlsSecret" -}}
{{- .Values.tls.existingSecret | default (print (include "bloomery.name" .) "-tls") -}}
{{- end }}

{{- define "bloomery.etcdSecret" -}}
{{- .Values.etcd.existingSecret | default (print (include "bloomery.name" .) "-etcd") -}}
{{- end }}
