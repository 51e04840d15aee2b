apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recon
  labels:
    app.kubernetes.io/name: recon
spec:
  replicas: 3
  serviceName: recon-nodes
  podManagementPolicy: Parallel  # nodes are alike, and none waits for another
  minReadySeconds: 5  # a rollout lets the shards settle before it takes the next node
  # A node's disk holds only copies of what is in NATS.
  persistentVolumeClaimRetentionPolicy:
    whenScaled: Delete
    whenDeleted: Delete
  selector:
    matchLabels:
      app.kubernetes.io/name: recon
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recon
    spec:
      terminationGracePeriodSeconds: 30  # preStop's 3 s and a handover of up to 18 s fit in it
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      # Preferences, so that a cluster with one machine or no zones still runs all the pods.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: recon
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: recon
      containers:
        - name: recon
          image: recon:0.1.0
          args:
            - serve
            - --config=/etc/recon/recon.yaml
            - --node=$(POD_NAME)
            - --data=/var/lib/recon
            - --http=0.0.0.0:8640
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          envFrom:
            - configMapRef:
                name: recon-settings
            # Tokens, the NATS login and the rules' variables. Without a token the API and the
            # console stay closed; probes and scrapes need none.
            - secretRef:
                name: recon
                optional: true
          ports:
            - name: http
              containerPort: 8640
          # Has it opened its store? The port is bound only after that.
          startupProbe:
            tcpSocket:
              port: http
            periodSeconds: 2
            failureThreshold: 150
          # Does it answer? This never depends on NATS, whose outage no restart would mend.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # Is it connected, with its inputs found and its shards loaded?
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          lifecycle:
            # A handover can be over before the Service has stopped sending requests here.
            preStop:
              sleep:
                seconds: 3
          # The limits also set the number of threads, and the memory budget of half the limit.
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits:
              cpu: "2"
              memory: 2Gi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/recon
            - name: rules
              mountPath: /etc/recon
              readOnly: true
            - name: credentials
              mountPath: /etc/recon-credentials
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: rules
          configMap:
            name: recon-rules
        # Files for NATS_CREDS, NATS_CA and the like to point at.
        - name: credentials
          secret:
            secretName: recon-credentials
            optional: true
            defaultMode: 0440
        # Audits keep here the keys that do not fit in memory.
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
