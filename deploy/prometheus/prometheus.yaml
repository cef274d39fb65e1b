# Scrapes Faultwright, and evaluates its alert rules. Paths are relative to this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: faultwright
    authorization:
      # faultwright token create prometheus --role viewer > faultwright-token
      credentials_file: faultwright-token
    static_configs:
      # List each replica. Behind a load balancer, their counters would be mixed up.
      - targets: ["127.0.0.1:8765"]
