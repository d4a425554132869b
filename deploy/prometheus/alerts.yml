# docs/monitoring.md says what to do about each. Test changes with: promtool test rules alerts_test.yml
groups:
  - name: bloomery
    rules:
      - alert: BloomeryProcessDown
        expr: up{job=~"bloomery.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: BloomeryCredentialsUnusable
        expr: bloomery_unusable_credentials > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use a changed token file, secret or certificate, and keeps the old one"

      - alert: BloomeryShardsLeaderless
        expr: bloomery_leaderless_shards > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} shards do not answer {{ $labels.instance }}"

      - alert: BloomeryShardsUnderReplicated
        expr: bloomery_under_replicated_shards > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} shards lack a replica"

      - alert: BloomeryNodeAbsent
        expr: bloomery_absent_nodes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes were down so long that their shards went to others"

      - alert: BloomeryNodeSlow
        # A node that keeps relapsing is slow only now and then.
        expr: avg_over_time(bloomery_slow_nodes[5m]) > 0.3
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A node stays out of the in-sync sets, because its disk is much slower than those of its peers"

      - alert: BloomeryEtcdLost
        expr: bloomery_etcd_lost == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The data in etcd is gone or rolled back, so no shard can fail over"

      - alert: BloomeryEtcdUnreachable
        expr: bloomery_etcd_unreachable == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read etcd; if the nodes cannot either, no shard can fail over"

      - alert: BloomeryEtcdAlarm
        expr: bloomery_etcd_alarms > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "etcd has raised an alarm and takes no writes, so no shard can fail over"

      - alert: BloomeryRequestsFailing
        expr: |
          sum by (job, instance) (rate(bloomery_http_requests_total{route=~"/v1/.*",status=~"5.."}[5m]))
            / sum by (job, instance) (rate(bloomery_http_requests_total{route=~"/v1/.*"}[5m])) > 0.01
          or sum by (job, instance) (rate(bloomery_resp_commands_total{outcome="failed"}[5m]))
            / sum by (job, instance) (rate(bloomery_resp_commands_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.instance }} fail"

      - alert: BloomeryOverloaded
        expr: |
          sum by (job, instance) (rate(bloomery_http_requests_total{route=~"/v1/.*",status="429"}[5m]))
            / sum by (job, instance) (rate(bloomery_http_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns away {{ $value | humanizePercentage }} of requests"

      - alert: BloomeryChecksSlow
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (
            rate(bloomery_http_request_duration_seconds_bucket{route="/v1/filters/{name}/check"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 of checks on {{ $labels.instance }} is {{ $value | humanizeDuration }}"

      - alert: BloomerySyncSlow
        expr: histogram_quantile(0.99, rate(bloomery_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 of log syncs on {{ $labels.instance }} is {{ $value | humanizeDuration }}"

      - alert: BloomeryReplicationLag
        expr: bloomery_replication_lag_entries > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A follower is {{ $value }} entries behind {{ $labels.instance }}"

      - alert: BloomeryMemoryNearlyFull
        expr: bloomery_filter_memory_bytes / bloomery_filter_memory_limit_bytes > 0.95
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory for filters, and cannot evict"

      - alert: BloomeryDiskNearlyFull
        # A small disk counts as full with a fifth of it free.
        expr: |
          bloomery_disk_free_bytes / bloomery_disk_size_bytes < 0.1
          or (bloomery_disk_free_bytes / bloomery_disk_size_bytes < 0.3 and bloomery_disk_free_bytes < 2^30)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the disk of {{ $labels.instance }} is free"

      # The repair of an .sst file ends the process, often before its counter is scraped.
      - alert: BloomeryDiskDamage
        expr: >-
          increase(bloomery_scrub_damage_total{repair!="none"}[1h]) > 0
          or time() - (bloomery_scrub_sst_damage_time_seconds > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: "The scrub has found damage on the disk of {{ $labels.instance }}"

      # Each pass finds it again, so this spans the default --scrub-every.
      - alert: BloomeryDamageUnrepaired
        expr: increase(bloomery_scrub_damage_total{repair="none"}[25h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has damage on its disk that the scrub could not repair"

      # Every router reports the whole cluster.
      - alert: BloomeryReplicasDiffer
        expr: max by (job) (bloomery_differing_shards) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The replicas of {{ $value }} shards differ, so answers may be wrong"
          description: "The routers' logs and `bloomery cluster verify` name the node."

      # Every router names the ten worst filters of the whole cluster.
      - alert: BloomeryFilterNearlyFull
        expr: max by (job, filter) (bloomery_filter_fullness) < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The filter {{ $labels.filter }} is {{ $value | humanizePercentage }} full, and cannot grow"
          description: "Only the ten fullest are named. `bloomery list --sort fill` shows more."

      - alert: BloomeryFilterFull
        expr: max by (job, filter) (bloomery_filter_fullness) >= 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The filter {{ $labels.filter }} is full, and refuses new keys"
          description: "Only the ten fullest are named. `bloomery list --sort fill` shows more."

      - alert: BloomeryFilterOverErrorRate
        expr: max by (job, filter) (bloomery_filter_error_rate_ratio) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The filter {{ $labels.filter }} errs {{ $value | humanize }} times as often as its error_rate allows"
          description: "Only the ten worst are named. `bloomery list --sort fill` shows more."
