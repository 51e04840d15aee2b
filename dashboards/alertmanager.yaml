# Routing and inhibition for alerts.yaml. Give `page` and `ticket` your integrations, or merge the
# routes and inhibit_rules into your own file. See docs/monitoring.md.
route:
  receiver: ticket
  group_by: [namespace, reconciliation, alertname]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity = critical]
      receiver: page
    - matchers: [severity = info]
      receiver: nobody

receivers:
  - name: page
  - name: ticket
  - name: nobody

inhibit_rules:
  # What a dead source leaves behind.
  - source_matchers: [alertname =~ ReconSourceSilent|ReconSourceWasSilent]
    target_matchers: [alertname = ReconMissingRatioHigh]
    equal: [namespace, reconciliation, source]
  - source_matchers: [alertname =~ ReconSourceSilent|ReconSourceWasSilent]
    target_matchers: [alertname = ReconBreaksOld]
    equal: [namespace, reconciliation]
  # A dead `latest` or `many` source disagrees rather than goes missing.
  - source_matchers: [alertname = ReconSourceSilent]
    target_matchers: [alertname =~ ReconMismatchRatioHigh|ReconInputStopped]
    equal: [namespace, reconciliation]

  # Without a clock or an owner nothing is counted, as if no input came.
  - source_matchers: [alertname =~ ReconClockStalled|ReconShardsUnowned]
    target_matchers: [alertname =~ ReconInputStopped|ReconClockBehind]
    equal: [namespace, reconciliation]

  - source_matchers: [alertname = ReconClusterDown]
    target_matchers: [alertname =~ ReconNodeDown|ReconReplicasMissing]
    equal: [namespace]
  - source_matchers: [alertname =~ ReconNodeDown|ReconNodeNotReady]
    target_matchers: [alertname = ReconReplicasMissing]
    equal: [namespace]
