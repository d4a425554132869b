{{- /* (list $ COMPONENT): the head of a policy, up to its rules. */}}
{{- define "bloomery.networkPolicy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "bloomery.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "bloomery.selector" . | nindent 6 }}
  policyTypes: [Ingress]
{{- end }}

{{- /* (list $ COMPONENT...): their pods, as peers. */}}
{{- define "bloomery.peers" -}}
{{- $ := first . }}
{{- range rest . }}
- podSelector:
    matchLabels: {{- include "bloomery.selector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{ include "bloomery.networkPolicy" (list . "node") }}
  ingress:
    - ports: [{port: 7700}]
      from: {{- include "bloomery.peers" (list . "node" "router") | trim | nindent 8 }}
    # The metrics, which need a token.
    - ports: [{port: 7701}]
{{- with .Values.networkPolicy.clients }}
---
{{ include "bloomery.networkPolicy" (list $ "router") }}
  ingress:
    - from: {{ toJson . }}
    - from: {{- include "bloomery.peers" (list $ "backup") | trim | nindent 8 }}
{{- end }}
{{- if not .Values.externalEtcd.urls }}
---
{{ include "bloomery.networkPolicy" (list . "etcd") }}
  ingress:
    - ports: [{port: 2379}]
      from: {{- include "bloomery.peers" (list . "node" "router") | trim | nindent 8 }}
    - ports: [{port: 2380}]
      from: {{- include "bloomery.peers" (list . "etcd") | trim | nindent 8 }}
    # Its health and metrics.
    - ports: [{port: 2381}]
{{- end }}
{{- end }}
