{{- /*
Each is made once. What the live Secret holds is kept, also if someone has edited it, and like the volumes it outlasts
`helm uninstall`.
*/}}

{{- /* (list $ COMPONENT DATA) */}}
{{- define "bloomery.keptSecret" }}
{{- $ := first . }}
{{- $live := (lookup "v1" "Secret" $.Release.Namespace (print (include "bloomery.name" $) "-" (index . 1))).data }}
{{- $data := dict }}
{{- range $key, $new := last . }}{{ $_ := set $data $key (get ($live | default dict) $key | default (b64enc $new)) }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "bloomery.metadata" (initial .) | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data: {{- toYaml $data | nindent 2 }}
{{- end }}

{{- /* (list $ COMPONENT HOSTS). The authority signs this one certificate, and its key is not kept. */}}
{{- define "bloomery.keptCertificate" }}
{{- $name := print "bloomery-" (index . 1) }}
{{- $authority := genCAWithKey (print $name "-ca") 3650 (genPrivateKey "ecdsa") }}
{{- $signed := genSignedCertWithKey $name nil (last .) 3650 $authority (genPrivateKey "ecdsa") }}
{{- include "bloomery.keptSecret" (append (initial .) (dict "ca.crt" $authority.Cert "tls.crt" $signed.Cert "tls.key" $signed.Key)) }}
{{- end }}

{{- if not .Values.existingSecret }}
{{- $data := dict }}
{{- range list "token" "read-token" "metrics-token" "cluster-secret" }}{{ $_ := set $data . (randAlphaNum 43) }}{{ end }}
{{- include "bloomery.keptSecret" (list . "credentials" $data) }}
{{- end }}

{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $router := print (include "bloomery.name" .) "-router" }}
{{- $hosts := list (print "*." (include "bloomery.host" (list . "node"))) (include "bloomery.host" (list . "router")) (print $router "." .Release.Namespace ".svc") (print $router "." .Release.Namespace) $router "localhost" }}
{{- include "bloomery.keptCertificate" (list . "tls" (concat $hosts .Values.tls.extraNames)) }}
{{- end }}

{{- if not (or .Values.externalEtcd.urls .Values.etcd.existingSecret) }}
{{- include "bloomery.keptCertificate" (list . "etcd" (include "bloomery.etcdHosts" . | fromJsonArray)) }}
{{- end }}
