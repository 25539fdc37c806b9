# The NGINX Ingress Controller, with two replicas and metrics. The namespace must be in nginxIngress.namespaces.
apiVersion: v1
kind: Namespace
metadata:
  name: edge
---
apiVersion: k8s.nginx.org/v1alpha1
kind: NginxIngressController
metadata:
  name: public
  namespace: edge
spec:
  type: deployment
  replicas: 2
  image:
    repository: nginx/nginx-ingress
    tag: 5.5.4
    pullPolicy: IfNotPresent
  serviceType: LoadBalancer
  reportIngressStatus: { enable: true }
  prometheus: { enable: true }
  configMapData:
    client-max-body-size: 8m
