# In each case the alert fires for the instance "bad", and not for "good".
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="bloomery-node",instance="bad"}', values: 0x80}
      - {series: 'up{job="bloomery-node",instance="good"}', values: 1x80}
      - {series: 'up{job="other",instance="good"}', values: 0x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryProcessDown", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_unusable_credentials{instance="bad"}', values: 1x80}
      - {series: 'bloomery_unusable_credentials{instance="good"}', values: 0x66 1x13}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryCredentialsUnusable", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_absent_nodes{instance="bad"}', values: 1x80}
      - {series: 'bloomery_absent_nodes{instance="good"}', values: 0x68 1 1 0x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryNodeAbsent", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_slow_nodes{instance="bad"}', values: 0x60 1 1 0 1 1 0 1 1 0 1 1 0}
      - {series: 'bloomery_slow_nodes{instance="good"}', values: 0x67 1 0x12}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryNodeSlow", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_leaderless_shards{instance="bad"}', values: 2x80}
      - {series: 'bloomery_leaderless_shards{instance="good"}', values: 0x69 5 0x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryShardsLeaderless", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_under_replicated_shards{instance="bad"}', values: 9x80}
      - {series: 'bloomery_under_replicated_shards{instance="good"}', values: 0x66 9x13}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryShardsUnderReplicated", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_etcd_unreachable{instance="bad"}', values: 1x80}
      - {series: 'bloomery_etcd_unreachable{instance="good"}', values: 0x69 1 0x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryEtcdUnreachable", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_etcd_alarms{instance="bad"}', values: 1x80}
      - {series: 'bloomery_etcd_alarms{instance="good"}', values: 0x69 1 0x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryEtcdAlarm", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_etcd_lost{instance="bad"}', values: 1x80}
      - {series: 'bloomery_etcd_lost{instance="good"}', values: 0x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryEtcdLost", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_http_requests_total{instance="bad",route="/v1/filters",status="200"}', values: 0+90x80}
      - {series: 'bloomery_http_requests_total{instance="bad",route="/v1/filters",status="503"}', values: 0+10x80}
      - {series: 'bloomery_http_requests_total{instance="good",route="/v1/filters",status="200"}', values: 0+999x80}
      - {series: 'bloomery_http_requests_total{instance="good",route="/v1/filters",status="503"}', values: 0+1x80}
      - {series: 'bloomery_http_requests_total{instance="good",route="/v1/filters",status="404"}', values: 0+500x80}
      - {series: 'bloomery_http_requests_total{instance="good",route="/readyz",status="503"}', values: 0+500x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryRequestsFailing", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_http_requests_total{instance="bad",route="/v1/filters",status="200"}', values: 0+90x80}
      - {series: 'bloomery_http_requests_total{instance="bad",route="/v1/filters",status="429"}', values: 0+10x80}
      - {series: 'bloomery_http_requests_total{instance="good",route="/v1/filters",status="200"}', values: 0+999x80}
      - {series: 'bloomery_http_requests_total{instance="good",route="/v1/filters",status="429"}', values: 0+1x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryOverloaded", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_http_request_duration_seconds_bucket{instance="bad",route="/v1/filters/{name}/check",le="0.1"}', values: 0+900x80}
      - {series: 'bloomery_http_request_duration_seconds_bucket{instance="bad",route="/v1/filters/{name}/check",le="0.5"}', values: 0+1000x80}
      - {series: 'bloomery_http_request_duration_seconds_bucket{instance="bad",route="/v1/filters/{name}/check",le="+Inf"}', values: 0+1000x80}
      - {series: 'bloomery_http_request_duration_seconds_bucket{instance="good",route="/v1/filters/{name}/check",le="0.1"}', values: 0+999x80}
      - {series: 'bloomery_http_request_duration_seconds_bucket{instance="good",route="/v1/filters/{name}/check",le="0.5"}', values: 0+1000x80}
      - {series: 'bloomery_http_request_duration_seconds_bucket{instance="good",route="/v1/filters/{name}/check",le="+Inf"}', values: 0+1000x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryChecksSlow", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_sync_duration_seconds_bucket{instance="bad",le="0.25"}', values: 0+900x80}
      - {series: 'bloomery_sync_duration_seconds_bucket{instance="bad",le="1"}', values: 0+1000x80}
      - {series: 'bloomery_sync_duration_seconds_bucket{instance="bad",le="+Inf"}', values: 0+1000x80}
      - {series: 'bloomery_sync_duration_seconds_bucket{instance="good",le="0.25"}', values: 0+999x80}
      - {series: 'bloomery_sync_duration_seconds_bucket{instance="good",le="1"}', values: 0+1000x80}
      - {series: 'bloomery_sync_duration_seconds_bucket{instance="good",le="+Inf"}', values: 0+1000x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomerySyncSlow", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_replication_lag_entries{instance="bad"}', values: 20000x80}
      - {series: 'bloomery_replication_lag_entries{instance="good"}', values: 30x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryReplicationLag", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_filter_memory_bytes{instance="bad"}', values: 98x80}
      - {series: 'bloomery_filter_memory_bytes{instance="good"}', values: 93x80}
      - {series: 'bloomery_filter_memory_limit_bytes{instance="bad"}', values: 100x80}
      - {series: 'bloomery_filter_memory_limit_bytes{instance="good"}', values: 100x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryMemoryNearlyFull", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_filters_past_capacity{job="b",instance="node"}', values: 365x80}
      - {series: 'bloomery_filter_fullness{job="b",instance="one",filter="ids"}', values: 0.93x80}
      - {series: 'bloomery_filter_fullness{job="b",instance="two",filter="ids"}', values: 0.95x80}
      - {series: 'bloomery_filter_fullness{job="b",instance="one",filter="seen:7"}', values: 1x80}
      - {series: 'bloomery_filter_error_rate_ratio{job="b",instance="one",filter="old"}', values: 2.5x80}
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 70m
        exp_samples: [{labels: '{}', value: 3}]
      - expr: count by (filter) (ALERTS{alertname="BloomeryFilterNearlyFull", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{filter="ids"}', value: 1}]
      - expr: count by (filter) (ALERTS{alertname="BloomeryFilterFull", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{filter="seen:7"}', value: 1}]
      - expr: count by (filter) (ALERTS{alertname="BloomeryFilterOverErrorRate", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{filter="old"}', value: 1}]
    alert_rule_test:
      - alertname: BloomeryFilterNearlyFull
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: b, filter: ids, severity: warning}
            exp_annotations:
              summary: The filter ids is 95% full, and cannot grow
              description: Only the ten fullest are named. `bloomery list --sort fill` shows more.
      - alertname: BloomeryFilterFull
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: b, filter: "seen:7", severity: critical}
            exp_annotations:
              summary: The filter seen:7 is full, and refuses new keys
              description: Only the ten fullest are named. `bloomery list --sort fill` shows more.
      - alertname: BloomeryFilterOverErrorRate
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: b, filter: old, severity: warning}
            exp_annotations:
              summary: The filter old errs 2.5 times as often as its error_rate allows
              description: Only the ten worst are named. `bloomery list --sort fill` shows more.

  - interval: 1m
    input_series:
      - {series: 'bloomery_disk_free_bytes{instance="bad"}', values: 5000000000x80}
      - {series: 'bloomery_disk_free_bytes{instance="good"}', values: 15000000000x80}
      - {series: 'bloomery_disk_size_bytes{instance="bad"}', values: 100000000000x80}
      - {series: 'bloomery_disk_size_bytes{instance="good"}', values: 100000000000x80}
      - {series: 'bloomery_disk_free_bytes{instance="bad",job="small"}', values: 250000000x80}
      - {series: 'bloomery_disk_free_bytes{instance="good",job="small"}', values: 350000000x80}
      - {series: 'bloomery_disk_size_bytes{instance="bad",job="small"}', values: 1000000000x80}
      - {series: 'bloomery_disk_size_bytes{instance="good",job="small"}', values: 1000000000x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryDiskNearlyFull", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 2}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_scrub_damage_total{instance="bad",repair="peer"}', values: 0x50 1x29}
      - {series: 'bloomery_scrub_damage_total{instance="good",repair="memory"}', values: 0x2 1x77}
      - {series: 'bloomery_scrub_damage_total{instance="bad",repair="none"}', values: 0x2 1x77}
      - {series: 'bloomery_scrub_damage_total{instance="good",repair="none"}', values: 0x80}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryDiskDamage", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="BloomeryDamageUnrepaired", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_scrub_sst_damage_time_seconds{instance="bad"}', values: 0x50 3000x29}
      - {series: 'bloomery_scrub_sst_damage_time_seconds{instance="good"}', values: 0x2 120x77}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BloomeryDiskDamage", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'bloomery_differing_shards{job="bad",instance="one"}', values: 1x80}
      - {series: 'bloomery_differing_shards{job="bad",instance="other"}', values: 0x80}
      - {series: 'bloomery_differing_shards{job="good",instance="one"}', values: 1x60 0x19}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="BloomeryReplicasDiffer", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="bad"}', value: 1}]
