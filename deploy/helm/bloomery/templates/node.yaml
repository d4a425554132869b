{{- $node := list . "node" }}
{{- $name := include "bloomery.name" . }}
{{- $zoneFrom := eq .Values.spread "zones" | ternary .Values.zoneFrom "" }}
{{- $limit := required "node.resources.limits.memory is required, since it sets --max-memory" (.Values.node.resources.limits).memory }}
{{- $mib := divf (mulf (include "bloomery.quantity" $limit) .Values.node.memoryPercent) 100 0x100000 | floor | int }}
{{- if lt $mib 128 }}
{{- fail (printf "node.resources.limits.memory gives a --max-memory of %d MiB, and a node needs 128" $mib) }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "bloomery.metadata" $node | nindent 2 }}
spec:
  clusterIP: None
  # A node becomes ready only after its peers have reached it.
  publishNotReadyAddresses: true
  selector: {{- include "bloomery.selector" $node | nindent 4 }}
  ports:
    - {name: frames, port: 7700}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "bloomery.metadata" $node | nindent 2 }}
spec:
  serviceName: {{ $name }}-node
  replicas: {{ int .Values.node.count }}
  # None is ready until enough have joined to found the cluster. An upgrade still takes one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "bloomery.selector" $node | nindent 6 }}
  volumeClaimTemplates:
    - {{- include "bloomery.volumeClaim" $node | nindent 6 }}
  template:
    metadata: {{- include "bloomery.podMetadata" $node | nindent 6 }}
    spec: {{- include "bloomery.podSettings" $node | nindent 6 }}
      {{- include "bloomery.spread" $node | nindent 6 }}
      terminationGracePeriodSeconds: 60
      {{- if eq $zoneFrom "machine" }}
      serviceAccountName: {{ $name }}-node
      initContainers:
        - name: find-zone
          {{- include "bloomery.containerSettings" $node | nindent 10 }}
          command: [bash, -c, 'bash /scripts/find-zone.sh "$0" >/zone/name', {{ quote .Values.zoneLabel }}]
          env:
            - {name: MACHINE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts:
            - {name: scripts, mountPath: /scripts, readOnly: true}
            - {name: zone, mountPath: /zone}
            - {name: api, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      {{- end }}
      containers:
        - name: node
          {{- include "bloomery.containerSettings" $node | nindent 10 }}
          command: {{ if $zoneFrom }}[bash, /scripts/start-node.sh]{{ else }}[bloomery, node]{{ end }}
          args:
            - --name=$(POD)
            - --advertise=$(POD).{{ include "bloomery.host" $node }}:7700
            - --listen={{ include "bloomery.anyAddress" . }}:7700
            - --http-listen={{ include "bloomery.anyAddress" . }}:7701
            - --read-token-file=/secrets/credentials/metrics-token
            - --data=/data/node
            # No pod starts before its volume is mounted, so an empty one is a new one.
            - --replace
            - --replicas={{ int .Values.cluster.replicas }}
            - --shards={{ int .Values.cluster.shards }}
            - --max-memory={{ $mib }}MiB
            {{- with include "bloomery.threads" .Values.node.resources }}
            - --threads={{ min . (div $mib 32) }}
            {{- end }}
            {{- include "bloomery.serverArgs" . | nindent 12 }}
            {{- range .Values.node.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- if eq $zoneFrom "pod" }}
            - {name: ZONE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['{{ .Values.zoneLabel }}']"}}}
            {{- end }}
          ports:
            - {name: frames, containerPort: 7700}
            - {name: http, containerPort: 7701}
          livenessProbe: {{- include "bloomery.livenessProbe" . | nindent 12 }}
          # It holds up only rollouts and evictions, since routers find the nodes through etcd.
          readinessProbe:
            exec:
              command: [bash, /scripts/is-in-sync.sh, "{{ include "bloomery.scheme" . }}://localhost:7701", /secrets/credentials/metrics-token]
            periodSeconds: 3
            timeoutSeconds: 10
            # The figures that it reads are samples, and all 0 just after a start.
            successThreshold: 2
            failureThreshold: 2
          volumeMounts: {{- include "bloomery.serverMounts" . | nindent 12 }}
            - {name: data, mountPath: /data}
            - {name: scripts, mountPath: /scripts, readOnly: true}
            {{- if eq $zoneFrom "machine" }}
            - {name: zone, mountPath: /zone, readOnly: true}
            {{- end }}
      volumes: {{- include "bloomery.serverVolumes" (list . "cluster-secret" "metrics-token") | nindent 8 }}
        - name: scripts
          configMap: {name: {{ $name }}-scripts}
        {{- if eq $zoneFrom "machine" }}
        - name: zone
          emptyDir: {}
        - name: api
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 600}
              - configMap: {name: kube-root-ca.crt}
        {{- end }}
