# Alert rules for a service that is scraped as the job `faultwright`. docs/reference/telemetry.md explains each.
# Every replica reports the whole lab, so each rule merges the replicas into one alert.
groups:
  - name: faultwright
    rules:
      - alert: FaultwrightServiceDown
        expr: absent(up{job="faultwright"} == 1)
        for: 2m
        labels: {job: faultwright, severity: critical}
        annotations:
          summary: No replica of Faultwright can be scraped
          description: >-
            The service or its database is down, or the scrape's token is refused.
            No other alert of Faultwright can fire meanwhile.

      - alert: FaultwrightTemporalDown
        expr: max by (job) (faultwright_temporal_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Faultwright can reach Temporal
          description: Runs are still accepted, but none goes on and no webhook is sent.

      - alert: FaultwrightReplicaDown
        expr: |
          min by (job, instance) (up{job="faultwright"} == 0 or faultwright_temporal_up == 0)
          and on (job) faultwright_temporal_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.instance }} cannot be scraped, or cannot reach Temporal
          description: Another replica is doing its work.

      - alert: FaultwrightHostDown
        expr: |
          max by (job, faultwright_host) (faultwright_host_up) == 0
          unless max by (job, faultwright_host) (faultwright_host_drained) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Lab host {{ $labels.faultwright_host }} is offline
          description: >-
            Faults may still stand on its rigs. Start its worker again.
            If it is down on purpose, drain it or remove it.

      - alert: FaultwrightQueueStuck
        expr: min by (job, faultwright_queue) (faultwright_queue_stuck) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The queue for {{ $labels.faultwright_queue }} is stuck
          description: >-
            Nothing in the lab can start {{ $value }} of its runs.
            `faultwright show RUN` says what a run waits for.

      - alert: FaultwrightRunWaitsForPerson
        expr: max by (job) (faultwright_waiting_oldest_seconds{reason="question"}) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: A run has waited {{ $value | humanizeDuration }} for an answer
          description: It keeps its rig meanwhile. Answer in the console, or with `faultwright decide`.

      - alert: FaultwrightRigQuarantined
        expr: max by (job, faultwright_rig) (faultwright_rig_state{state="quarantined"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rig {{ $labels.faultwright_rig }} is quarantined
          description: No run starts on it until it is released. `faultwright rigs` gives the reason.
