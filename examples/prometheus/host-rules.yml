# Alert rules for a Linux server that node_exporter watches under the job `node`.
# They catch every fault of the `host` tier, and each rule is the only one to catch some fault:
#
#     faultwright grade prometheus --config examples/prometheus/host-rules.yml
#
# The rules named `...Gone` compare with the last 20 minutes, so their alerts clear by themselves after
# that. Send them where a resolved alert is still seen, or lengthen the range.
groups:
  - name: exporter
    rules:
      - alert: ExporterDown
        expr: up{job="node"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped, so no other rule here can fire"

      # A collector also reports failure where the server lacks its hardware. List only those that yours have.
      - alert: CollectorFailed
        expr: node_scrape_collector_success{collector=~"hwmon|edac|mdadm|diskstats|netclass|netdev"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.collector }} collector fails on {{ $labels.instance }}"

  - name: sensors
    rules:
      # The exporter takes this alarm bit for a temperature, and gives 0.001 when it is raised.
      - alert: TemperatureCritical
        expr: node_hwmon_temp_crit_alarm_celsius > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.chip }} {{ $labels.sensor }} has reached its critical temperature"

      - alert: TemperatureOverMaximum
        expr: |
          node_hwmon_temp_celsius > (node_hwmon_temp_max_celsius > 0)
          unless node_hwmon_temp_crit_alarm_celsius > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chip }} {{ $labels.sensor }} is at {{ $value }} C, over its own maximum"

      - alert: TemperatureHighWithNoMaximum
        expr: node_hwmon_temp_celsius > 95 unless node_hwmon_temp_max_celsius > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chip }} {{ $labels.sensor }} is at {{ $value }} C"

      # An empty fan header has a minimum of 0.
      - alert: FanTooSlow
        expr: |
          node_hwmon_fan_rpm < node_hwmon_fan_min_rpm
          or (node_hwmon_fan_alarm > 0 and node_hwmon_fan_min_rpm > 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.chip }} {{ $labels.sensor }} turns too slowly, or has stopped"

      # An input whose limits were never set has a maximum of 0.
      - alert: VoltageOutOfRange
        expr: |
          (
            node_hwmon_in_volts < node_hwmon_in_min_volts
            or node_hwmon_in_volts > node_hwmon_in_max_volts
            or node_hwmon_in_alarm > 0
          )
          and node_hwmon_in_max_volts > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.chip }} {{ $labels.sensor }} is outside its limits"

      - alert: SensorGone
        expr: |
          (
            (present_over_time(node_hwmon_temp_celsius[20m]) unless node_hwmon_temp_celsius)
            or (present_over_time(node_hwmon_fan_rpm[20m]) unless node_hwmon_fan_rpm)
            or (present_over_time(node_hwmon_in_volts[20m]) unless node_hwmon_in_volts)
          )
          and on (job, instance) node_scrape_collector_success{collector="hwmon"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chip }} {{ $labels.sensor }} no longer gives a reading"

      # A coarse sensor on an idle server can rest for this long. Leave such sensors out by their labels.
      - alert: SensorStuck
        expr: |
          (changes(node_hwmon_temp_celsius[15m]) == 0 and node_hwmon_temp_celsius)
          or (changes(node_hwmon_fan_rpm[15m]) == 0 and node_hwmon_fan_rpm > 0)
          or (changes(node_hwmon_in_volts[15m]) == 0 and node_hwmon_in_volts > 0)
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.chip }} {{ $labels.sensor }} has given the same reading for 20 minutes"

  - name: memory
    rules:
      - alert: MemoryErrorsCorrected
        expr: increase(node_edac_correctable_errors_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Memory controller {{ $labels.controller }} keeps correcting errors"

      - alert: MemoryErrorUncorrected
        expr: node_edac_uncorrectable_errors_total > 0
        labels: {severity: critical}
        annotations:
          summary: "Memory controller {{ $labels.controller }} has met an error that it could not correct"

      - alert: MemoryControllerGone
        expr: |
          (present_over_time(node_edac_correctable_errors_total[20m]) unless node_edac_correctable_errors_total)
          and on (job, instance) node_scrape_collector_success{collector="edac"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Memory controller {{ $labels.controller }} no longer reports its errors"

      - alert: MemoryLow
        expr: node_memory_MemAvailable_bytes < 0.05 * node_memory_MemTotal_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of memory left"

      - alert: MemoryThrashing
        expr: rate(node_pressure_memory_stalled_seconds_total[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "All tasks on {{ $labels.instance }} wait for memory {{ $value | humanizePercentage }} of the time"

      - alert: ProcessKilledForMemory
        expr: increase(node_vmstat_oom_kill[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The kernel of {{ $labels.instance }} has killed a process for lack of memory"

      - alert: SwapLow
        expr: node_memory_SwapFree_bytes < 0.1 * node_memory_SwapTotal_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of swap left"

  - name: storage
    rules:
      - alert: RaidDegraded
        expr: node_md_disks{state="active"} < ignoring (state) node_md_disks_required
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} has too few working members: {{ $value }}"

      # An inactive array requires 0 members, so the rule above says nothing of it.
      - alert: RaidInactive
        expr: node_md_state{state="inactive"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} is not running"

      - alert: BlockDeviceGone
        expr: |
          (present_over_time(node_disk_info{device=~"(sd|nvme|md).+"}[20m]) unless on (job, instance, device) node_disk_info)
          and on (job, instance) node_scrape_collector_success{collector="diskstats"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} has vanished from {{ $labels.instance }}"

      - alert: DiskSlow
        expr: |
          rate(node_disk_io_time_weighted_seconds_total[5m])
          / (rate(node_disk_reads_completed_total[5m]) + rate(node_disk_writes_completed_total[5m]) > 1)
          > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A request to {{ $labels.device }} takes {{ $value | humanizeDuration }}"

      # A slow disk is always busy too, and is left to the rule above.
      - alert: DiskAlwaysBusy
        expr: |
          rate(node_disk_io_time_seconds_total[5m]) > 0.95
          unless rate(node_disk_io_time_weighted_seconds_total[5m])
          > 0.1 * (rate(node_disk_reads_completed_total[5m]) + rate(node_disk_writes_completed_total[5m]))
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.device }} is hardly ever idle"

  - name: network
    rules:
      # Bit 0x800 of the flags marks the leg of a bond. Unused ports and loopback are not `up` either.
      - alert: BondLegDown
        expr: node_network_up == 0 and node_network_flags % 4096 >= 2048
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} is down, so its bond has lost a leg"

      - alert: LinkGone
        expr: |
          (present_over_time(node_network_up{device=~"(eth|en).+"}[20m]) unless node_network_up)
          and on (job, instance) node_scrape_collector_success{collector="netclass"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} has vanished from {{ $labels.instance }}"

      - alert: LinkBouncing
        expr: increase(node_network_carrier_down_changes_total{device=~"(eth|en).+"}[10m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} keeps losing its carrier"

      - alert: LinkSlowerThanBefore
        expr: |
          (node_network_speed_bytes{device=~"(eth|en).+"} > 0) < max_over_time(node_network_speed_bytes[20m])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} has negotiated a lower speed"

      - alert: LinkDamagesIncomingPackets
        expr: |
          rate(node_network_receive_errs_total{device=~"(eth|en).+"}[5m])
          > 0.001 * rate(node_network_receive_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} receives {{ $value | humanize }} bad packets a second"

      - alert: LinkFailsToSend
        expr: |
          rate(node_network_transmit_errs_total{device=~"(eth|en).+"}[5m])
          > 0.001 * rate(node_network_transmit_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} fails to send {{ $value | humanize }} packets a second"

      - alert: LinkFull
        expr: |
          rate(node_network_receive_bytes_total[5m]) > 0.9 * (node_network_speed_bytes > 0)
          or rate(node_network_transmit_bytes_total[5m]) > 0.9 * (node_network_speed_bytes > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} carries nearly all that it can"

  - name: kernel
    rules:
      - alert: ProcessorsAlwaysBusy
        expr: avg by (job, instance) (rate(node_cpu_seconds_total{mode="idle"}[5m])) < 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The CPUs of {{ $labels.instance }} are idle only {{ $value | humanizePercentage }} of the time"

      - alert: ConnectionTableFull
        expr: node_nf_conntrack_entries > 0.9 * node_nf_conntrack_entries_limit
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} tracks {{ $value }} connections, and will soon drop new ones"

      - alert: FileTableFull
        expr: node_filefd_allocated > 0.9 * node_filefd_maximum
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} open files, and will soon refuse to open more"
