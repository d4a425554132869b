{{- range list "node" "router" (empty .Values.externalEtcd.urls | ternary "etcd" "") | compact }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "bloomery.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "bloomery.selector" (list $ .) | nindent 6 }}
{{- end }}
