apiVersion: v1
kind: ConfigMap
metadata: {{- include "bloomery.metadata" (list . "scripts") | nindent 2 }}
data:
  {{- /* A checkout on Windows may have given them CRLF. */}}
  {{- range $path, $_ := .Files.Glob "scripts/*.sh" }}
  {{ base $path }}: | {{- $.Files.Get $path | replace "\r" "" | trim | nindent 4 }}
  {{- end }}
