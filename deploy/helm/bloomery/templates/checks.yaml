{{- /* What the schema cannot say. */ -}}
{{- $cluster := .Values.cluster }}
{{- if lt (int .Values.node.count) (int $cluster.replicas) }}
{{- fail (printf "node.count is %v, but each shard needs cluster.replicas (%v) nodes" .Values.node.count $cluster.replicas) }}
{{- end }}

{{- with .Values.externalEtcd }}
{{- if and (not .urls) (or .caSecret .clientSecret .user .passwordSecret) }}
{{- fail "externalEtcd has credentials, but no urls" }}
{{- end }}
{{- if ne (empty .user) (empty .passwordSecret) }}
{{- fail "give both externalEtcd.user and externalEtcd.passwordSecret, or neither" }}
{{- end }}
{{- end }}

{{- if and (not .Values.tls.enabled) (or .Values.tls.existingSecret .Values.tls.extraNames) }}
{{- fail "tls has a Secret or names, but tls.enabled is false" }}
{{- end }}

{{- if and (eq .Values.zoneFrom "pod") (ne .Values.zoneLabel "topology.kubernetes.io/zone") }}
{{- fail "Kubernetes does not copy this zoneLabel to pods, so it needs zoneFrom=machine" }}
{{- end }}

{{- /* Pods that were rolled out with another one of these could not join the rest. */}}
{{- $fixed := dict "cluster.name" (include "bloomery.cluster" .) "cluster.replicas" (toString $cluster.replicas) "cluster.shards" (toString $cluster.shards) }}
{{- if not .Values.externalEtcd.urls }}
{{- $_ := set $fixed "etcd.count" (toString .Values.etcd.count) }}
{{- end }}
{{- range $key, $was := (lookup "v1" "ConfigMap" .Release.Namespace (print (include "bloomery.name" .) "-fixed")).data }}
{{- if and (hasKey $fixed $key) (ne $was (get $fixed $key)) }}
{{- fail (printf "%s is fixed at %s for this cluster's life; back it up, and restore into a new release" $key $was) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "bloomery.metadata" (list . "fixed") | nindent 2 }}
data: {{ toJson $fixed }}
