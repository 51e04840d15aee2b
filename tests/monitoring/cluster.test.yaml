# Alerts about the nodes.
# Run with `promtool test rules`. A value is one minute: `0+60x10` is 0, 60, ... 600.
rule_files: [../../dashboards/alerts.yaml]
evaluation_interval: 1m
group_eval_order: [recon-cluster, recon-results]

tests:
  - name: the clock of one node stops at 10m
    interval: 1m
    input_series:
      - series: recon_clock_timestamp_seconds{reconciliation="shop", instance="a"}
        values: 0+60x20
      - series: recon_clock_timestamp_seconds{reconciliation="shop", instance="b"}
        values: 0+60x10 600x9
    alert_rule_test:
      - {eval_time: 11m, alertname: ReconClockStalled, exp_alerts: []}
      - eval_time: 13m
        alertname: ReconClockStalled
        exp_alerts:
          - exp_labels: {severity: critical, reconciliation: shop}
            exp_annotations:
              summary: "shop: the clock stands still, so no deadline passes."
              runbook_url: docs/operate/runbooks.md#reconclockstalled

  - name: the clock starts only at 10m
    interval: 1m
    input_series:
      - series: recon_shards_owned{reconciliation="shop"}
        values: 32x20
      - series: recon_clock_timestamp_seconds{reconciliation="shop"}
        values: _x10 600+60x10
    alert_rule_test:
      - eval_time: 5m
        alertname: ReconClockStalled
        exp_alerts:
          - exp_labels: {severity: critical, reconciliation: shop}
            exp_annotations:
              summary: "shop: the clock stands still, so no deadline passes."
              runbook_url: docs/operate/runbooks.md#reconclockstalled
      - {eval_time: 15m, alertname: ReconClockStalled, exp_alerts: []}

  - name: from 20m on the clock runs at half speed
    interval: 1m
    input_series:
      - series: recon_clock_timestamp_seconds{reconciliation="shop"}
        values: 0+60x20 1230+30x39
    alert_rule_test:
      - {eval_time: 40m, alertname: ReconClockBehind, exp_alerts: []}
      - eval_time: 60m
        alertname: ReconClockBehind
        exp_alerts:
          - exp_labels: {severity: warning, reconciliation: shop}
            exp_annotations:
              summary: "shop: verdicts are 20m 0s behind."
              runbook_url: docs/operate/runbooks.md#reconclockbehind
      - {eval_time: 60m, alertname: ReconClockStalled, exp_alerts: []}

  - name: shards move at 5m, and lose their owner at 20m
    interval: 1m
    input_series:
      - series: recon_rule_shards{reconciliation="shop", instance="a"}
        values: 32x30
      - series: recon_shards_owned{reconciliation="shop", instance="a"}
        values: 16x5 24x24
      - series: recon_shards_owned{reconciliation="shop", instance="b"}
        values: 16x4 0 8x13 stale
    alert_rule_test:
      - {eval_time: 6m, alertname: ReconShardsUnowned, exp_alerts: []}
      - {eval_time: 10m, alertname: ReconShardsUnowned, exp_alerts: []}
      - eval_time: 24m
        alertname: ReconShardsUnowned
        exp_alerts:
          - exp_labels: {severity: critical, reconciliation: shop}
            exp_annotations:
              summary: "shop: no node serves 8 of the shards."
              runbook_url: docs/operate/runbooks.md#reconshardsunowned

  - name: a listed target dies at 10m, and its peers know too
    interval: 1m
    input_series:
      - series: up{job="recon", instance="a"}
        values: 1x20
      - series: up{job="recon", instance="b"}
        values: 1x9 0x10
      - series: recon_lost_peer_info{instance="a", node_name="two"}
        values: _x10 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: ReconNodeDown, exp_alerts: []}
      - eval_time: 13m
        alertname: ReconNodeDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "Node b is down."
              runbook_url: docs/operate/runbooks.md#reconnodedown
      - {eval_time: 13m, alertname: ReconClusterDown, exp_alerts: []}

  - name: a pod dies at 10m and its target vanishes; it is back at 20m under another address
    interval: 1m
    input_series:
      - series: up{job="recon", instance="a", namespace="pay"}
        values: 1x30
      - series: up{job="recon", instance="b", namespace="pay"}
        values: 1x9 stale
      - series: up{job="recon", instance="c", namespace="pay"}
        values: _x20 1x10
      - series: recon_lost_peer_info{namespace="pay", instance="a", node_name="recon-1"}
        values: _x10 1x9 stale
    alert_rule_test:
      - eval_time: 13m
        alertname: ReconNodeDown
        exp_alerts:
          - exp_labels: {severity: warning, namespace: pay, node_name: recon-1}
            exp_annotations:
              summary: "Node recon-1 is down."
              runbook_url: docs/operate/runbooks.md#reconnodedown
      - {eval_time: 21m, alertname: ReconNodeDown, exp_alerts: []}

  - name: a pod is scaled away at 10m
    interval: 1m
    input_series:
      - series: up{job="recon", instance="a"}
        values: 1x30
      - series: up{job="recon", instance="b"}
        values: 1x9 stale
    alert_rule_test:
      - {eval_time: 20m, alertname: ReconNodeDown, exp_alerts: []}
      - {eval_time: 20m, alertname: ReconClusterDown, exp_alerts: []}

  - name: the pods of one namespace vanish at 10m
    interval: 1m
    input_series:
      - series: up{job="recon", instance="a", namespace="pay"}
        values: 1x9 stale
      - series: up{job="recon", instance="b", namespace="other"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: ReconClusterDown, exp_alerts: []}
      - eval_time: 12m
        alertname: ReconClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: pay}
            exp_annotations:
              summary: "No recon node answers."
              runbook_url: docs/operate/runbooks.md#reconclusterdown

  - name: nothing was ever scraped
    interval: 1m
    alert_rule_test:
      - eval_time: 5m
        alertname: ReconClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: recon}
            exp_annotations:
              summary: "No recon node answers."
              runbook_url: docs/operate/runbooks.md#reconclusterdown

  - name: a pod is replaced at 5m, and one that is evicted at 20m finds no place
    interval: 1m
    input_series:
      - series: kube_statefulset_replicas{statefulset="recon"}
        values: 3x40
      - series: kube_statefulset_status_replicas_ready{statefulset="recon"}
        values: 3x4 2x2 3x11 2x20
    alert_rule_test:
      - {eval_time: 7m, alertname: ReconReplicasMissing, exp_alerts: []}
      - eval_time: 36m
        alertname: ReconReplicasMissing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The StatefulSet lacks 1 of its pods."
              runbook_url: docs/operate/runbooks.md#reconreplicasmissing

  - name: a node loads for 5m, and is unready again from 20m on
    interval: 1m
    input_series:
      - series: recon_ready{instance="a"}
        values: 0x4 1x14 0x20
    alert_rule_test:
      - {eval_time: 4m, alertname: ReconNodeNotReady, exp_alerts: []}
      - eval_time: 31m
        alertname: ReconNodeNotReady
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Node a runs but is not ready."
              runbook_url: docs/operate/runbooks.md#reconnodenotready

  - name: a disk fills
    interval: 1m
    input_series:
      - series: recon_disk_size_bytes{instance="a"}
        values: 100x30
      - series: recon_disk_available_bytes{instance="a"}
        values: 32-1x30
    alert_rule_test:
      - {eval_time: 22m, alertname: ReconDiskNearlyFull, exp_alerts: []}
      - eval_time: 30m
        alertname: ReconDiskNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Node a has 2% of its disk left."
              runbook_url: docs/operate/runbooks.md#recondisknearlyfull

  - name: one snapshot fails, and from 30m on all do
    interval: 1m
    input_series:
      - series: recon_snapshot_failures_total{reconciliation="shop"}
        values: 0x4 1x25 2+1x20
    alert_rule_test:
      - {eval_time: 20m, alertname: ReconSnapshotsFailing, exp_alerts: []}
      - eval_time: 50m
        alertname: ReconSnapshotsFailing
        exp_alerts:
          - exp_labels: {severity: warning, reconciliation: shop}
            exp_annotations:
              summary: "shop: snapshots cannot be stored."
              runbook_url: docs/operate/runbooks.md#reconsnapshotsfailing

  - name: a database is away for a minute, and from 20m on; then its slot grows
    interval: 1m
    input_series:
      - series: recon_connector_problem{reconciliation="shop", source="rows"}
        values: 0x9 1 0x8 1x40
      - series: recon_connector_held_bytes{reconciliation="shop", source="rows"}
        values: 16777216x29 5368709120x30
    alert_rule_test:
      - {eval_time: 11m, alertname: ReconConnectorFailing, exp_alerts: []}
      - eval_time: 25m
        alertname: ReconConnectorFailing
        exp_alerts:
          - exp_labels: {severity: critical, reconciliation: shop, source: rows}
            exp_annotations:
              summary: "shop: source rows cannot be read."
              runbook_url: docs/operate/runbooks.md#reconconnectorfailing
      - {eval_time: 35m, alertname: ReconSlotHoldsWal, exp_alerts: []}
      - eval_time: 45m
        alertname: ReconSlotHoldsWal
        exp_alerts:
          - exp_labels: {severity: critical, reconciliation: shop, source: rows}
            exp_annotations:
              summary: "shop: the slot of rows holds 5GiB of WAL."
              runbook_url: docs/operate/runbooks.md#reconslotholdswal

  - name: a calendar ends in 30 days and 20 minutes
    interval: 1m
    input_series:
      - series: recon_calendar_end_timestamp_seconds{reconciliation="shop"}
        values: 2593200x40
    alert_rule_test:
      - {eval_time: 25m, alertname: ReconCalendarRunsOut, exp_alerts: []}
      - eval_time: 35m
        alertname: ReconCalendarRunsOut
        exp_alerts:
          - exp_labels: {severity: warning, reconciliation: shop}
            exp_annotations:
              summary: "shop: the calendar needs the next year's holidays."
              runbook_url: docs/operate/runbooks.md#reconcalendarrunsout

  - name: an actor fails once, and from 30m on every minute
    interval: 1m
    input_series:
      - series: recon_actor_restarts_total{instance="a", actor="shard"}
        values: 0x19 1x10 2+1x10
    alert_rule_test:
      - {eval_time: 25m, alertname: ReconActorsRestarting, exp_alerts: []}
      - eval_time: 40m
        alertname: ReconActorsRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Parts of node a keep failing."
              runbook_url: docs/operate/runbooks.md#reconactorsrestarting

  - name: one node loses NATS at 5m, and both from 80m on
    interval: 1m
    input_series:
      - series: recon_nats_connected{namespace="pay", instance="a"}
        values: 1x4 0x115
      - series: recon_nats_connected{namespace="pay", instance="b"}
        values: 1x79 0x40
      - series: recon_ready{namespace="pay", instance="b"}
        values: 1x79 0x40
      - series: recon_clock_timestamp_seconds{namespace="pay", reconciliation="shop"}
        values: 0+60x80 4800x39
      - series: recon_clock_timestamp_seconds{namespace="pay", reconciliation="bank"}
        values: 0+60x80 4800x39
      - series: recon_rule_shards{namespace="pay", reconciliation="shop"}
        values: 32x120
      - series: recon_shards_owned{namespace="pay", reconciliation="shop"}
        values: 32x79 16x40
      - series: recon_source_info{namespace="pay", reconciliation="shop", source="orders"}
        values: 1x120
      - series: recon_events_total{namespace="pay", reconciliation="shop", source="orders"}
        values: 0+60x80 4800x39
      - series: kube_statefulset_replicas{namespace="pay", statefulset="recon"}
        values: 2x120
      - series: kube_statefulset_status_replicas_ready{namespace="pay", statefulset="recon"}
        values: 2x79 0x40
    alert_rule_test:
      - {eval_time: 20m, alertname: ReconNatsUnreachable, exp_alerts: []}
      - eval_time: 81m
        alertname: ReconNatsUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, namespace: pay}
            exp_annotations:
              summary: "No recon node can reach NATS."
              runbook_url: docs/operate/runbooks.md#reconnatsunreachable
    promql_expr_test:
      - eval_time: 84m
        expr: group by (alertname) (ALERTS{alertstate="firing", alertname!="ReconClusterDown"})
        exp_samples:
          - {labels: '{alertname="ReconNatsUnreachable"}', value: 1}
      - eval_time: 120m
        expr: group by (alertname) (ALERTS{alertstate="firing", alertname!="ReconClusterDown"})
        exp_samples:
          - {labels: '{alertname="ReconNatsUnreachable"}', value: 1}

  - name: NATS's volume fills, and so does that of a NATS in a namespace without recon
    interval: 1m
    input_series:
      - series: up{job="recon", namespace="pay"}
        values: 1x30
      - series: kubelet_volume_stats_capacity_bytes{namespace="pay", persistentvolumeclaim="data-nats-0"}
        values: 100x30
      - series: kubelet_volume_stats_available_bytes{namespace="pay", persistentvolumeclaim="data-nats-0"}
        values: 45-1x30
      - series: kubelet_volume_stats_capacity_bytes{namespace="other", persistentvolumeclaim="data-nats-0"}
        values: 100x30
      - series: kubelet_volume_stats_available_bytes{namespace="other", persistentvolumeclaim="data-nats-0"}
        values: 45-1x30
    alert_rule_test:
      - {eval_time: 20m, alertname: ReconNatsDiskNearlyFull, exp_alerts: []}
      - eval_time: 30m
        alertname: ReconNatsDiskNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, namespace: pay, persistentvolumeclaim: data-nats-0}
            exp_annotations:
              summary: "NATS has 15% of the volume data-nats-0 left."
              runbook_url: docs/operate/runbooks.md#reconnatsdisknearlyfull
