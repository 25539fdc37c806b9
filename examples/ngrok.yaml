# A Service published through an ngrok agent, behind a rate limit, and a redirect that needs no agent.
# The Ingress at the end publishes one path of it on another host, and needs the setting ngrok.ingress.
apiVersion: v1
kind: Namespace
metadata:
  name: hooks
---
apiVersion: v1
kind: Service
metadata:
  name: receiver
  namespace: hooks
spec:
  selector: { app: receiver }
  ports:
    - { name: http, port: 80 }
---
apiVersion: ngrok.k8s.ngrok.com/v1alpha1
kind: NgrokTrafficPolicy
metadata:
  name: rate-limit
  namespace: hooks
spec:
  policy:
    on_http_request:
      - actions:
          - type: rate-limit
            config:
              name: per-caller
              algorithm: sliding_window
              capacity: 60
              rate: 60s
              bucket_key: [conn.client_ip]
---
apiVersion: ngrok.k8s.ngrok.com/v1alpha1
kind: AgentEndpoint
metadata:
  name: receiver
  namespace: hooks
spec:
  url: https://example-hooks.ngrok.app
  upstream:
    url: http://receiver.hooks:80
  trafficPolicy:
    targetRef: { name: rate-limit }
---
apiVersion: ngrok.k8s.ngrok.com/v1alpha1
kind: CloudEndpoint
metadata:
  name: old-address
  namespace: hooks
spec:
  url: https://example-webhooks.ngrok.app
  trafficPolicy:
    inline:
      on_http_request:
        - actions:
            - type: redirect
              config: { to: 'https://example-hooks.ngrok.app', status_code: 308 }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: status
  namespace: hooks
  annotations:
    ngrok.com/traffic-policy: rate-limit
spec:
  ingressClassName: ngrok
  rules:
    - host: example-status.ngrok.app
      http:
        paths:
          - path: /status
            pathType: Prefix
            backend:
              service: { name: receiver, port: { name: http } }
