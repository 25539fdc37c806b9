# A Google-managed certificate on a GKE Ingress. Edit the domains to see it replaced without a gap.
apiVersion: v1
kind: Namespace
metadata:
  name: billing
---
apiVersion: v1
kind: Service
metadata:
  name: billing
  namespace: billing
spec:
  selector: { app: billing }
  ports: [{ port: 80 }]
---
apiVersion: networking.gke.io/v1
kind: ManagedCertificate
metadata:
  name: billing
  namespace: billing
spec:
  domains:
    - billing.example.org
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: billing
  namespace: billing
  annotations:
    kubernetes.io/ingress.class: gce
    networking.gke.io/managed-certificates: billing
spec:
  defaultBackend:
    service: { name: billing, port: { number: 80 } }
