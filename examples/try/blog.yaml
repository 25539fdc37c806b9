# Apply this to a running sandbox, and watch the route and its DNS records appear.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
  namespace: shop
spec:
  ingressClassName: cloudflare-tunnel
  rules:
    - host: blog.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: storefront, port: { name: http } }
