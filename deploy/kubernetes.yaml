# Eight servers of one pod each, vpod-1.vpod to vpod-8.vpod. They need the secret `vpod`, with a `token`.
apiVersion: v1
kind: Service
metadata:
  name: vpod
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: vpod
  ports:
    - { name: api, port: 7501 }
    - { name: game, port: 1501 }
    - { name: launcher, port: 53290 }
    - { name: provisioning, port: 53292 }
    - { name: replies, port: 53292, protocol: UDP }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: vpod
spec:
  serviceName: vpod
  replicas: 8
  ordinals:
    start: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: vpod
  template:
    metadata:
      labels:
        app.kubernetes.io/name: vpod
    spec:
      automountServiceAccountToken: false
      # Their variables would be named VPOD_*, like the server's settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: vpod
          # Built from deploy/Dockerfile. Put your registry's name for it here.
          image: vpod
          imagePullPolicy: IfNotPresent
          env:
            - name: VPOD_HOST_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          ports:
            - { name: api, containerPort: 7501 }
          startupProbe:
            grpc: { port: 7501 }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            grpc: { port: 7501 }
          livenessProbe:
            grpc: { port: 7501 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: data, mountPath: /var/lib/vpod }
            - { name: token, mountPath: /run/secrets/vpod, readOnly: true }
      volumes:
        - name: token
          secret:
            secretName: vpod
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
