rule_files: [alerts.yaml]

scrape_configs:
  - job_name: gatehouse
    # Gatehouse's own `cluster` label must not give way to that of the target.
    honor_labels: true
    # Holds the value of readOnlyToken.
    authorization: { credentials_file: gatehouse-token }
    static_configs:
      - targets: ['127.0.0.1:8080']
