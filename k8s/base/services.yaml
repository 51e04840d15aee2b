# The console and the API. Any node answers for the whole cluster.
apiVersion: v1
kind: Service
metadata:
  name: recon
  labels:
    app.kubernetes.io/name: recon
spec:
  selector:
    app.kubernetes.io/name: recon
  ports:
    - name: http
      port: 8640
      targetPort: http
---
# A name for each node, ready or not. The nodes themselves talk only through NATS.
apiVersion: v1
kind: Service
metadata:
  name: recon-nodes
  labels:
    app.kubernetes.io/name: recon
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: recon
  ports:
    - name: http
      port: 8640
      targetPort: http
