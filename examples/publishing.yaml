# From a Service to https://wiki.example.com, through the tunnel and behind a login.
apiVersion: v1
kind: Namespace
metadata:
  name: wiki
---
apiVersion: v1
kind: Service
metadata:
  name: wiki
  namespace: wiki
spec:
  selector: { app: wiki }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: wiki
  annotations:
    gatehouse.dev/expose: cloudflare-tunnel
spec:
  gatewayClassName: nginx
  listeners:
    - { name: http, port: 80, protocol: HTTP }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: wiki
  namespace: wiki
  annotations:
    gatehouse.dev/access: required
spec:
  parentRefs: [{ name: edge }]
  hostnames: [wiki.example.com]
  rules:
    - backendRefs: [{ name: wiki, port: 80 }]
---
apiVersion: cloudflare-tunnel-ingress-controller.strrl.dev/v1alpha1
kind: CloudflareAccess
metadata:
  name: wiki
  namespace: wiki
spec:
  targetRefs: [{ kind: HTTPRoute, name: wiki }]
  policies: [{ name: staff }]
