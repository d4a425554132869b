{{/* What all pods have in common. Helpers of one component take (list $ COMPONENT). */}}

{{- define "bloomery.podMetadata" -}}
{{- $own := get (first .).Values (last .) -}}
labels: {{- merge (include "bloomery.selector" . | fromYaml) $own.podLabels | toYaml | nindent 2 }}
annotations: {{ toJson $own.podAnnotations }}
{{- end }}

{{- define "bloomery.podSettings" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
automountServiceAccountToken: false
# They would make variables such as BLOOMERY_PORT, and Bloomery and etcd both take variables for flags.
enableServiceLinks: false
securityContext: {{ toJson $.Values.podSecurityContext }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
{{- with $own.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "bloomery.containerSettings" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
image: {{ $own.image | default (include "bloomery.image" $) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
resources: {{ toJson $own.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* For pods with a volume. It is a demand and not a wish, since the volume then keeps the pod where it first ran. */}}
{{- define "bloomery.spread" -}}
{{- $ := first . -}}
{{- if ne $.Values.spread "none" -}}
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- include "bloomery.selector" . | nindent 12 }}
{{- end }}
{{- if eq $.Values.spread "zones" }}
topologySpreadConstraints:
  - topologyKey: {{ quote $.Values.zoneLabel }}
    maxSkew: 1
    whenUnsatisfiable: DoNotSchedule
    nodeTaintsPolicy: Honor
    labelSelector:
      matchLabels: {{- include "bloomery.selector" . | nindent 8 }}
{{- end }}
{{- end }}

{{- define "bloomery.volumeClaim" -}}
{{- $storage := (get (first .).Values (last .)).storage -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote $storage.size }}}
  {{- with $storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}

{{/* (list SECRET KEY...): a source of a projected volume, with only those keys. Its files follow the Secret. */}}
{{- define "bloomery.secretSource" -}}
- secret:
    name: {{ first . | quote }}
    items:
      {{- range rest . }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end }}

{{/* A Kubernetes quantity, such as 500m or 4Gi, as a plain number. */}}
{{- define "bloomery.quantity" -}}
{{- $units := dict "" 1 "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 0x100000 "Gi" 0x40000000 "Ti" 0x10000000000 -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) -}}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit) -}}
{{- end }}
