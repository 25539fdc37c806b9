# A fleet of three clusters. The same file serves `gatehouse serve`, `npm run deploy` and the CLI.
# It holds no secret. On Lambda, {env: NAME} is read from the SSM parameter /gatehouse/<stage>/NAME.
aws:
  region: us-east-1
  stage: prod

# The stack creates the table. To run `serve` alone, with no AWS at all: `state: { directory: ./data }`.
state:
  table: gatehouse-prod

# For `serve`. The stack's admin function is behind IAM.
adminToken: { env: ADMIN_TOKEN }

resyncInterval: 5m
softDeleteGrace: 24h

x-cloudflare: &cloudflare
  accountId: 0123456789abcdef0123456789abcdef
  apiToken: { env: CLOUDFLARE_API_TOKEN }

clusters:
  # EKS, reached by IAM. The admission webhook wakes it at once, and the audit log a little later.
  prod:
    eks: { name: prod, region: us-east-1 }
    webhookToken: { env: PROD_WEBHOOK_TOKEN }
    cloudflare: { <<: *cloudflare, tunnelName: prod }
    certificates:
      acm: { region: us-east-1 }

  # Any cluster with a reachable API server, here woken by its audit webhook.
  staging:
    server: https://staging.example.com:6443
    certificateAuthority: { env: STAGING_CA }
    token: { env: STAGING_TOKEN }
    webhookToken: { env: STAGING_WEBHOOK_TOKEN }
    cloudflare: { <<: *cloudflare, tunnelName: staging }

  # Behind NAT. A pod in it runs `gatehouse serve --cluster factory`, which shares the table.
  factory:
    outbound: true
    inCluster: true
    watch: true
    cloudflare: { <<: *cloudflare, tunnelName: factory }
