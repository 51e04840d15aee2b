# Routing and inhibition for alerts.yaml. Give `page` and `ticket` your integrations, or merge the
# routes and inhibit_rules into your own file. See docs/operate/monitoring.md.
route:
  receiver: ticket
  group_by: [namespace, reconciliation, alertname]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity = critical]
      receiver: page

receivers:
  - name: page
  - name: ticket

inhibit_rules:
  # The rules end most of what a dead source leaves behind. This also stops what they sent before.
  - source_matchers: [alertname = ReconSourceSilent]
    target_matchers: [alertname = ReconMissingRatioHigh]
    equal: [namespace, reconciliation, source]
  - source_matchers: [alertname = ReconSourceSilent]
    target_matchers: [alertname =~ ReconMismatchRatioHigh|ReconBreaksOld|ReconInputStopped]
    equal: [namespace, reconciliation]

  # A source that cannot be read holds the clock.
  - source_matchers: [alertname = ReconConnectorFailing]
    target_matchers: [alertname =~ ReconClockStalled|ReconClockBehind]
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
