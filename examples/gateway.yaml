# A Gateway, and a route that shows matching, rewriting, a weighted split and a redirect.
apiVersion: v1
kind: Namespace
metadata:
  name: cafe
---
apiVersion: v1
kind: Service
metadata:
  name: coffee
  namespace: cafe
spec:
  selector: { app: coffee }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: v1
kind: Service
metadata:
  name: tea
  namespace: cafe
spec:
  selector: { app: tea }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: cafe
  namespace: cafe
spec:
  parentRefs: [{ name: cafe }]
  hostnames: [cafe.example.com]
  rules:
    - matches: [{ path: { type: PathPrefix, value: /coffee } }]
      backendRefs: [{ name: coffee, port: 80 }]
    - matches: [{ path: { type: PathPrefix, value: /tea } }]
      filters:
        - type: URLRewrite
          urlRewrite:
            path: { type: ReplacePrefixMatch, replacePrefixMatch: / }
      backendRefs: [{ name: tea, port: 80 }]
    - matches: [{ path: { type: Exact, value: /surprise } }]
      backendRefs:
        - { name: coffee, port: 80, weight: 3 }
        - { name: tea, port: 80, weight: 1 }
    - matches: [{ path: { type: Exact, value: / } }]
      filters:
        - type: RequestRedirect
          requestRedirect:
            path: { type: ReplaceFullPath, replaceFullPath: /coffee }
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: cafe
  namespace: cafe
spec:
  gatewayClassName: nginx
  listeners:
    - { name: http, port: 80, protocol: HTTP }
