{{- $router := list . "router" }}
apiVersion: v1
kind: Service
metadata: {{- include "bloomery.metadata" $router | nindent 2 }}
  annotations: {{ toJson .Values.router.service.annotations }}
spec:
  type: {{ .Values.router.service.type }}
  selector: {{- include "bloomery.selector" $router | nindent 4 }}
  ports:
    - {name: {{ include "bloomery.scheme" . }}, port: 7600, targetPort: http}
    {{- if .Values.router.resp }}
    - {name: resp, port: 6379, targetPort: resp}
    {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bloomery.metadata" $router | nindent 2 }}
spec:
  replicas: {{ int .Values.router.count }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "bloomery.selector" $router | nindent 6 }}
  template:
    metadata: {{- include "bloomery.podMetadata" $router | nindent 6 }}
    spec: {{- include "bloomery.podSettings" $router | nindent 6 }}
      {{- if ne .Values.spread "none" }}
      topologySpreadConstraints:
        {{- range eq .Values.spread "zones" | ternary (list .Values.zoneLabel) list | concat (list "kubernetes.io/hostname") | uniq }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "bloomery.selector" $router | nindent 14 }}
        {{- end }}
      {{- end }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: router
          {{- include "bloomery.containerSettings" $router | nindent 10 }}
          command: [bloomery, router]
          args:
            - --listen={{ include "bloomery.anyAddress" . }}:7600
            {{- if .Values.router.resp }}
            - --resp-listen={{ include "bloomery.anyAddress" . }}:6379
            {{- end }}
            - --read-token-file=/secrets/credentials/read-token
            {{- with include "bloomery.threads" .Values.router.resources }}
            - --threads={{ . }}
            {{- end }}
            {{- include "bloomery.serverArgs" . | nindent 12 }}
            {{- range .Values.router.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # As variables, these also serve `kubectl exec … -- bloomery cluster status`.
          env:
            - {name: BLOOMERY_TOKEN_FILE, value: /secrets/credentials/token}
            - {name: BLOOMERY_URL, value: "{{ include "bloomery.scheme" . }}://localhost:7600"}
            {{- if .Values.tls.enabled }}
            - {name: BLOOMERY_CA_FILE, value: /secrets/tls/ca.crt}
            {{- end }}
          ports:
            - {name: http, containerPort: 7600}
            {{- if .Values.router.resp }}
            - {name: resp, containerPort: 6379}
            {{- end }}
          livenessProbe: {{- include "bloomery.livenessProbe" . | nindent 12 }}
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ include "bloomery.scheme" . | upper }}}
            periodSeconds: 2
            timeoutSeconds: 2
          # Clients still come until every machine has taken it out of the Service.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          volumeMounts: {{- include "bloomery.serverMounts" . | nindent 12 }}
      volumes: {{- include "bloomery.serverVolumes" (list . "cluster-secret" "token" "read-token") | nindent 8 }}
