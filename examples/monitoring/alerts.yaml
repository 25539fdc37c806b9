# Prometheus alert rules. Processes that share a table report the same gauges, so each rule takes one value a cluster.
groups:
  - name: gatehouse
    rules:
      - alert: GatehouseHostsFailing
        expr: max by (cluster) (gatehouse_hosts{health="failing"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Failing hosts in {{ $labels.cluster }}: {{ $value }}'
          description: '"gatehouse status {{ $labels.cluster }}" names the hosts, their causes and the fixes.'

      - alert: GatehouseClusterCutOff
        expr: max by (cluster, code) (gatehouse_cluster_trouble{code=~"ClusterChanged|ClusterUnreachable|ClusterRefuses|NeverConnected"}) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: 'Gatehouse cannot work on {{ $labels.cluster }}: {{ $labels.code }}'
          description: 'No change there is published. "gatehouse status {{ $labels.cluster }}" gives the cause and the fix.'

      - alert: GatehouseDown
        expr: up{job="gatehouse"} == 0 or absent(up{job="gatehouse"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Gatehouse cannot be scraped'
          description: 'Its other alerts cannot fire. Check that "gatehouse serve" runs, its table, and the token of the scrape.'

      - alert: GatehouseNotResyncing
        expr: max by (cluster) (gatehouse_cluster_trouble{code=~"NeverResynced|ResyncFailed|ResyncOverdue"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'A controller of {{ $labels.cluster }} does not finish its resyncs'
          description: 'Drift and outages go unnoticed. "gatehouse doctor {{ $labels.cluster }}" says why.'

      - alert: GatehouseTriggerDown
        expr: max by (cluster, code) (gatehouse_cluster_trouble{code=~"WatchBroken|TriggerQuiet"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Changes in {{ $labels.cluster }} are not announced: {{ $labels.code }}'
          description: 'They wait for a resync. "gatehouse status {{ $labels.cluster }}" gives the cause and the fix.'

      - alert: GatehouseCertificateExpiring
        expr: min by (cluster, certificate) (gatehouse_certificate_expiry_seconds) < 14 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'The certificate {{ $labels.certificate }} in {{ $labels.cluster }} has less than 14 days left'
          description: '"gatehouse hosts {{ $labels.certificate }}" lists the hosts that fail when it expires.'

      - alert: GatehouseRemovalsHeld
        expr: sum by (cluster) (max by (cluster, controller) (gatehouse_held_objects)) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Objects in {{ $labels.cluster }} whose removal is held: {{ $value }}'
          description: 'Restore the objects, or run "gatehouse approve {{ $labels.cluster }}".'

      - alert: GatehouseKeysFailing
        expr: max by (cluster, controller) (gatehouse_failing_keys) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Failing keys of {{ $labels.controller }} in {{ $labels.cluster }}: {{ $value }}'
          description: '"gatehouse status {{ $labels.cluster }}" names them, with their errors.'

      - alert: GatehouseJobFailing
        expr: max by (cluster) (gatehouse_cluster_trouble{code="JobFailing"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'A job of {{ $labels.cluster }}, such as sending a notification, keeps failing'
          description: '"gatehouse status {{ $labels.cluster }}" names it, with its error.'

      - alert: GatehouseReloadFailed
        expr: max by (instance) (gatehouse_reload_failed) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} refused a changed configuration, and runs the earlier one'
          description: 'Its log says why. Mend that before it restarts, or it may not start.'

      - alert: GatehouseHostsOutOfDate
        expr: max by (cluster) (gatehouse_outdated_hosts) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'Hosts in {{ $labels.cluster }} that an earlier version still serves: {{ $value }}'
          description: '"gatehouse hosts --cluster {{ $labels.cluster }}" says why the edit has not arrived.'

      - alert: GatehouseHostsNotVerified
        expr: max by (cluster) (gatehouse_unverified_hosts) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'Hosts in {{ $labels.cluster }} whose health cannot be verified: {{ $value }}'
          description: 'An outage might not show. "gatehouse hosts --cluster {{ $labels.cluster }}" says what cannot be read.'
