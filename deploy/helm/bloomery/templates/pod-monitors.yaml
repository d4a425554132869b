{{- if .Values.podMonitor.enabled }}
{{- range $component := list "router" "node" }}
{{- $isNode := eq $component "node" }}
{{- $metadata := include "bloomery.metadata" (list $ $component) | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- merge $metadata (dict "labels" $.Values.podMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "bloomery.selector" (list $ $component) | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      scheme: {{ include "bloomery.scheme" $ }}
      authorization:
        {{- if and (not $isNode) $.Values.podMonitor.routerTokenSecret }}
        credentials: {name: {{ quote $.Values.podMonitor.routerTokenSecret }}, key: token}
        {{- else }}
        credentials: {name: {{ include "bloomery.credentialsSecret" $ | quote }}, key: {{ $isNode | ternary "metrics-token" "read-token" }}}
        {{- end }}
      {{- if $.Values.tls.enabled }}
      tlsConfig:
        # Nodes and routers have one certificate.
        serverName: {{ include "bloomery.host" (list $ "router") }}
        ca:
          secret: {name: {{ include "bloomery.tlsSecret" $ | quote }}, key: ca.crt}
      {{- end }}
      relabelings:
        # The alert rules expect jobs that begin with "bloomery".
        - {action: replace, targetLabel: job, replacement: "bloomery-{{ $component }}/{{ include "bloomery.cluster" $ }}"}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}
{{- end }}
