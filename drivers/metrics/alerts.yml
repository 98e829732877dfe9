# Prometheus alert rules for fanwire. They assume that the scrape job is named "fanwire".
groups:
  - name: fanwire-engine
    rules:
      - alert: FanwireDown
        expr: up{job="fanwire"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: FanwireStreamDown
        expr: fanwire_stream_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The engine of {{ $labels.stream }} does not answer"
      - alert: FanwireSubscriberLagging
        # Over ten seconds' worth, at the stream's rate. A quiet stream's few messages do not count.
        expr: >-
          fanwire_subscriber_lag_messages > 1000
          > on (job, instance, stream) group_left 10 * rate(fanwire_messages_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscriber }} is {{ $value }} messages behind on {{ $labels.stream }}"

  - name: fanwire-journal
    rules:
      - alert: FanwireJournalStalled
        expr: fanwire_journal_stalled == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} takes no messages: run fanwire stat for the reason"
      - alert: FanwireFlushBehind
        expr: fanwire_durable_messages_total < fanwire_messages_total offset 1m
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Messages of {{ $labels.stream }} have waited over a minute for the disk"
      - alert: FanwireDiskLow
        expr: fanwire_disk_free_bytes / fanwire_disk_size_bytes < 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.stream }} is over 95% full: set --retain-free"
      - alert: FanwireDiskFilling
        expr: predict_linear(fanwire_disk_free_bytes[30m], 3600) < 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.stream }} will be full within an hour"

  - name: fanwire-feed
    rules:
      - alert: FanwireFeedGap
        # What a restart lost is counted before the first scrape, where increase() cannot see it.
        expr: >-
          increase(fanwire_feed_gaps_total[5m]) > 0
          or fanwire_feed_gaps_total > 0
          and on (job, instance) time() - fanwire_start_time_seconds < 300
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} has lost messages of its feed"
      - alert: FanwireLineLosing
        expr: increase(fanwire_line_lost_messages_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Line {{ $labels.line }} of {{ $labels.stream }} keeps losing messages"
      - alert: FanwireLineSilent
        # All lines are silent while the market is closed.
        expr: fanwire_line_silent == 1 and ignoring (line) min without (line) (fanwire_line_silent) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Line {{ $labels.line }} of {{ $labels.stream }} is silent, and another is not"
      - alert: FanwirePortDropping
        expr: >-
          increase(fanwire_port_dropped_frames_total[5m]) > 0
          or fanwire_port_dropped_frames_total > 0
          and on (job, instance) time() - fanwire_start_time_seconds < 300
        labels: {severity: warning}
        annotations:
          summary: "The NIC or sockets of {{ $labels.stream }} drop frames: run fanwire doctor"
      - alert: FanwirePortLinkDown
        expr: fanwire_port_link_up == 0
        labels: {severity: critical}
        annotations:
          summary: "The NIC of {{ $labels.stream }} has no link"

  - name: fanwire-network
    rules:
      - alert: FanwireLinkRepairing
        expr: rate(fanwire_link_repairs_total[5m]) / rate(fanwire_link_datagrams_total[5m]) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the datagrams of {{ $labels.stream }} are sent again"
      - alert: FanwireWrongSecret
        expr: max without (stream) (increase(fanwire_link_wrong_secrets_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A peer of {{ $labels.instance }} has the wrong secret"
      - alert: FanwireRelayCutOff
        expr: fanwire_relay_cut_off == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no live upstream for {{ $labels.stream }}"
      - alert: FanwireRelayLagging
        expr: fanwire_relay_lag_messages > 1000 > 10 * rate(fanwire_messages_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} messages behind on {{ $labels.stream }}"
      - alert: FanwireEtcdUnreachable
        expr: fanwire_cascade_etcd_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd: data flows, but its tree cannot change"
      - alert: FanwireNoPlanner
        expr: max by (job) (fanwire_cascade_is_planner) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "No node plans the cascade, so failed relays are not replaced"
      - alert: FanwirePoolTooSmall
        expr: fanwire_cascade_shortfall_relays > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} needs {{ $value }} more relays"
