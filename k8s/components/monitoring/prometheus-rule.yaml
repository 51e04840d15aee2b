# Made from dashboards/alerts.yaml by `scripts/check-k8s --update-alerts`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: recon
  labels:
    app.kubernetes.io/name: recon
spec:
  # Prometheus rules for recon; they need Prometheus 2.42 or later. See docs/operate/monitoring.md.
  #
  # The waits are chosen so that a cause fires before its effects, which `unless` then holds back with
  # any Alertmanager: NATS after 1m, a stalled clock after 3m, a silent source after 6m, the ratios
  # after 10m.
  # A number of seconds is written as MINUTES * 60, so that tests can scale every duration.
  groups:
    - name: recon-results
      interval: 30s
      rules:
        - record: source:recon_events:increase5m
          expr: |
            sum by (namespace, reconciliation, source) (increase(recon_events_total[5m]))
            and on (namespace, reconciliation, source) recon_source_info
        - record: source:recon_source_missed:increase15m
          expr: sum by (namespace, reconciliation, source) (increase(recon_source_missed_total[15m]))
        - record: status:recon_outcomes:increase15m
          expr: sum by (namespace, reconciliation, status) (increase(recon_outcomes_total[15m]))
        - record: source:recon_events:steady
          expr: min_over_time(source:recon_events:increase5m[1h] offset 10m) >= 50

        # While recon itself stands still, nothing is known about a source.
        - record: source:recon_unobserved
          expr: |
            source:recon_events:increase5m and on (namespace, reconciliation)
            ALERTS{alertname=~"ReconClockStalled|ReconShardsUnowned", alertstate="firing"}
            or source:recon_events:increase5m and on (namespace)
            ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}

        # Silence alone is normal at night and between batches. It counts if deadlines pass, or if a
        # steady source stops and another goes on for minutes. Once reported, it lasts until the source
        # sends, or until all are quiet and no deadline passes.
        - record: source:recon_silent
          expr: |
            source:recon_events:increase5m == 0
            and on (namespace, reconciliation, source) (
              (
                source:recon_source_missed:increase15m >= 5
                or source:recon_events:steady
                  and on (namespace, reconciliation) increase(recon_events_total[2m]) > 0
              ) unless source:recon_unobserved
              or (
                source:recon_silent
                and on (namespace, reconciliation, source)
                ALERTS{alertname="ReconSourceSilent", alertstate="firing"}
                and on (namespace, reconciliation) (
                  source:recon_events:increase5m > 0
                  or source:recon_source_missed:increase15m > 0
                  or last_over_time(source:recon_unobserved[5m])
                )
              )
            )

        - alert: ReconSourceSilent
          expr: source:recon_silent
          for: 1m
          # Until the ratios below have forgotten the outage.
          keep_firing_for: 20m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: source {{ $labels.source }} has stopped sending."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconsourcesilent'

        - record: source:recon_silent:last_timestamp_seconds
          expr: |
            max by (namespace, reconciliation, source) (
              timestamp(ALERTS{alertname="ReconSourceSilent", alertstate="firing"})
              or last_over_time(source:recon_silent:last_timestamp_seconds[1h]) > time() - 43200 * 60
            )

        # The deadlines of an outage go on passing for `within` after it.
        - record: source:recon_was_silent
          expr: |
            time() - source:recon_silent:last_timestamp_seconds
            < on (namespace, reconciliation) group_left ()
            max by (namespace, reconciliation) (recon_rule_within_seconds)

        - alert: ReconInputStopped
          expr: |
            sum by (namespace, reconciliation) (source:recon_events:increase5m) == 0
            and on (namespace, reconciliation) (
              source:recon_events:steady or ALERTS{alertname="ReconInputStopped", alertstate="firing"}
            )
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 3m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: every source has stopped sending."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconinputstopped'

        - alert: ReconMissingRatioHigh
          expr: |
            (source:recon_source_missed:increase15m >= 5)
            / (
              source:recon_source_missed:increase15m
              + sum by (namespace, reconciliation, source) (increase(recon_source_on_time_total[15m]))
            ) > 0.01
            unless on (namespace, reconciliation, source) source:recon_was_silent
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: {{ $labels.source }} misses {{ $value | humanizePercentage }} of its deadlines."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconmissingratiohigh'

        # A dead `latest` or `many` source disagrees rather than goes missing.
        - alert: ReconMismatchRatioHigh
          expr: |
            sum without (status) (status:recon_outcomes:increase15m{status="mismatched"} >= 5)
            / sum without (status) (status:recon_outcomes:increase15m{status!="resolved"}) > 0.01
            unless on (namespace, reconciliation)
            ALERTS{alertname="ReconSourceSilent", alertstate="firing"}
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: {{ $value | humanizePercentage }} of the outcomes are mismatches."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconmismatchratiohigh'

        - alert: ReconConflicts
          expr: sum without (status) (status:recon_outcomes:increase15m{status="conflict"}) > 0
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: a source has contradicted itself."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconconflicts'

        # The range bridges the moment in which a shard has no owner.
        - alert: ReconBreaksOld
          expr: |
            time()
            - min by (namespace, reconciliation) (last_over_time(recon_oldest_break_timestamp_seconds[5m]))
            - max by (namespace, reconciliation) (recon_rule_within_seconds)
            > 30 * 60
            unless on (namespace, reconciliation) source:recon_was_silent
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: a break is open {{ $value | humanizeDuration }} after its deadline."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconbreaksold'

        - alert: ReconEventsRejected
          expr: |
            sum by (namespace, reconciliation, source) (
              increase(recon_events_total{result="rejected"}[15m])
            ) > 0
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: events of {{ $labels.source }} cannot be read."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconeventsrejected'

        # A gap is mostly found just after a start, so Prometheus never sees the counter at 0.
        - alert: ReconInputGap
          expr: |
            max by (namespace, reconciliation) (
              increase(recon_input_gaps_total[15m]) > 0
              or recon_input_gaps_total > 0
                and on (namespace, job, instance)
                time() - process_start_time_seconds{job="recon"} < 15 * 60
            )
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: input was lost before it could be read."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconinputgap'

        - alert: ReconDeliveriesFailing
          expr: |
            sum by (namespace, reconciliation, target, kind) (
              increase(recon_deliveries_total{result="failed_attempt"}[10m])
            )
            / sum by (namespace, reconciliation, target, kind) (
              increase(recon_deliveries_total{result!="parked"}[10m])
            ) > 0.5
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: most attempts of {{ $labels.kind }} {{ $labels.target }} fail."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#recondeliveriesfailing'

        # For what fails no attempt: a pause, too low a `rate`, a variable that is not set.
        - alert: ReconDeliveriesStuck
          expr: |
            max by (namespace, reconciliation, target, kind) (
              recon_delivery_wait_seconds > 30 * 60 or recon_delivery_unusable == 1
            )
            unless on (namespace, reconciliation, target, kind)
            ALERTS{alertname="ReconDeliveriesFailing", alertstate="firing"}
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: messages for {{ $labels.kind }} {{ $labels.target }} are not getting out."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#recondeliveriesstuck'

        # A series begins when its node first leads the rule, and may be above 0 by the next scrape.
        - alert: ReconDeliveriesParked
          expr: |
            sum by (namespace, reconciliation, target, kind) (
              increase(recon_deliveries_total{result="parked"}[1h]) > 0
              or recon_deliveries_total{result="parked"} > 0
                unless last_over_time(recon_deliveries_total{result="parked"}[1h] offset 1h)
            )
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: {{ $labels.kind }} {{ $labels.target }} has given messages up."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#recondeliveriesparked'

    - name: recon-cluster
      interval: 30s
      rules:
        - alert: ReconNatsUnreachable
          expr: max by (namespace) (recon_nats_connected) == 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: No recon node can reach NATS.
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconnatsunreachable'

        - alert: ReconConnectorFailing
          expr: |
            max by (namespace, reconciliation, source) (recon_connector_problem) == 1
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: source {{ $labels.source }} cannot be read."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconconnectorfailing'

        - alert: ReconSlotHoldsWal
          expr: max by (namespace, reconciliation, source) (recon_connector_held_bytes) > 4 * 2 ^ 30
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: the slot of {{ $labels.source }} holds {{ $value | humanize1024 }}B of WAL."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconslotholdswal'

        - alert: ReconCalendarRunsOut
          expr: max by (namespace, reconciliation) (recon_calendar_end_timestamp_seconds) - time() < 30 * 86400
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: the calendar needs the next year's holidays."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconcalendarrunsout'

        # The second half is for a clock that has never started.
        - alert: ReconClockStalled
          expr: |
            max by (namespace, reconciliation) (
              timestamp(recon_clock_timestamp_seconds) - recon_clock_timestamp_seconds > 1 * 60
              and changes(recon_clock_timestamp_seconds[2m]) == 0
              or recon_shards_owned > 0 unless recon_clock_timestamp_seconds
            )
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: the clock stands still, so no deadline passes."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconclockstalled'

        - alert: ReconClockBehind
          expr: |
            max by (namespace, reconciliation) (
              timestamp(recon_clock_timestamp_seconds) - recon_clock_timestamp_seconds
            ) > 5 * 60
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: verdicts are {{ $value | humanizeDuration }} behind."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconclockbehind'

        - alert: ReconShardsUnowned
          expr: |
            max by (namespace, reconciliation) (recon_rule_shards)
            - sum by (namespace, reconciliation) (recon_shards_owned) > 0
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 3m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.reconciliation }}: no node serves {{ $value }} of the shards."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconshardsunowned'

        # Service discovery drops a dead pod's target, but its peers remember that it never said
        # goodbye. A node that was scaled away did, and raises nothing.
        - alert: ReconNodeDown
          expr: |
            max by (namespace, instance) (up{job="recon"}) == 0
            or on (namespace) (
              max by (namespace, node_name) (recon_lost_peer_info)
              unless on (namespace, node_name) recon_node_info
            )
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "Node {{ or $labels.node_name $labels.instance }} is down."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconnodedown'

        # For a pod that left in good order and whose successor never starts. Needs kube-state-metrics.
        - alert: ReconReplicasMissing
          expr: |
            max by (namespace) (kube_statefulset_replicas{statefulset="recon"})
            - max by (namespace) (kube_statefulset_status_replicas_ready{statefulset="recon"}) > 0
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "The StatefulSet lacks {{ $value }} of its pods."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconreplicasmissing'

        - alert: ReconClusterDown
          expr: |
            group by (namespace) (last_over_time(up{job="recon"}[6h]))
            unless on (namespace) up{job="recon"} == 1
            or absent_over_time(up{job="recon"}[6h])
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: No recon node answers.
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconclusterdown'

        - alert: ReconNodeNotReady
          expr: |
            max by (namespace, instance) (recon_ready) == 0
            unless on (namespace) ALERTS{alertname="ReconNatsUnreachable", alertstate="firing"}
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "Node {{ $labels.instance }} runs but is not ready."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconnodenotready'

        - alert: ReconDiskNearlyFull
          expr: |
            min by (namespace, instance) (recon_disk_available_bytes / recon_disk_size_bytes) < 0.1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "Node {{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#recondisknearlyfull'

        # For the nats component, whose max_file_store leaves a tenth unused. Needs the kubelet's metrics.
        - alert: ReconNatsDiskNearlyFull
          expr: |
            min by (namespace, persistentvolumeclaim) (
              kubelet_volume_stats_available_bytes{persistentvolumeclaim=~"data-nats-.*"}
              / kubelet_volume_stats_capacity_bytes
            ) < 0.25
            and on (namespace) up{job="recon"}
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "NATS has {{ $value | humanizePercentage }} of the volume {{ $labels.persistentvolumeclaim }} left."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconnatsdisknearlyfull'

        - alert: ReconSnapshotsFailing
          expr: sum by (namespace, reconciliation) (increase(recon_snapshot_failures_total[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.reconciliation }}: snapshots cannot be stored."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconsnapshotsfailing'

        - alert: ReconActorsRestarting
          expr: sum by (namespace, instance) (increase(recon_actor_restarts_total[15m])) >= 3
          labels:
            severity: warning
          annotations:
            summary: "Parts of node {{ $labels.instance }} keep failing."
            runbook_url: '{{ or $externalLabels.recon_docs "docs" }}/operate/runbooks.md#reconactorsrestarting'
