{{- if not .Values.externalEtcd.urls }}
{{- $etcd := list . "etcd" }}
{{- $any := include "bloomery.anyAddress" . }}
{{- $members := list }}
{{- range include "bloomery.etcdHosts" . | fromJsonArray }}
{{- $members = append $members (printf "%s=https://%s:2380" (splitList "." . | first) .) }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "bloomery.metadata" $etcd | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "bloomery.selector" $etcd | nindent 4 }}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "bloomery.metadata" $etcd | nindent 2 }}
spec:
  serviceName: {{ include "bloomery.name" . }}-etcd
  replicas: {{ int .Values.etcd.count }}
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "bloomery.selector" $etcd | nindent 6 }}
  volumeClaimTemplates:
    - {{- include "bloomery.volumeClaim" $etcd | nindent 6 }}
  template:
    metadata: {{- include "bloomery.podMetadata" $etcd | nindent 6 }}
    spec: {{- include "bloomery.podSettings" $etcd | nindent 6 }}
      {{- include "bloomery.spread" $etcd | nindent 6 }}
      containers:
        - name: etcd
          {{- include "bloomery.containerSettings" $etcd | nindent 10 }}
          command: [etcd]
          args:
            - --name=$(POD)
            - --data-dir=/data/etcd
            - --listen-client-urls=https://{{ $any }}:2379
            - --listen-peer-urls=https://{{ $any }}:2380
            - --listen-metrics-urls=http://{{ $any }}:2381
            - --advertise-client-urls=https://$(POD).{{ include "bloomery.host" $etcd }}:2379
            - --initial-advertise-peer-urls=https://$(POD).{{ include "bloomery.host" $etcd }}:2380
            - --initial-cluster={{ join "," $members }}
            # Whoever can write to etcd can break the guarantee, so both ports want a certificate.
            {{- range list "" "peer-" }}
            - --{{ . }}client-cert-auth
            - --{{ . }}trusted-ca-file=/secrets/etcd/ca.crt
            - --{{ . }}cert-file=/secrets/etcd/tls.crt
            - --{{ . }}key-file=/secrets/etcd/tls.key
            {{- end }}
            - --auto-compaction-retention=1h
            - --pre-vote
            - --logger=zap
            {{- range .Values.etcd.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: ETCD_UNSUPPORTED_ARCH, value: arm64}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          # No liveness probe: /health also fails without a quorum, which a restart does not mend.
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: etcd, mountPath: /secrets/etcd, readOnly: true}
      volumes:
        - name: etcd
          projected:
            defaultMode: 0440
            sources: {{- include "bloomery.etcdSources" . | trim | nindent 14 }}
{{- end }}
