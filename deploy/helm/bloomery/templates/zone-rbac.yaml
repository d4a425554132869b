{{- if and (eq .Values.spread "zones") (eq .Values.zoneFrom "machine") }}
{{- $node := list . "node" }}
{{- $account := print (include "bloomery.name" .) "-node" }}
{{- $role := print .Release.Namespace ":" $account }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "bloomery.metadata" $node | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "bloomery.labels" $node | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "bloomery.labels" $node | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
