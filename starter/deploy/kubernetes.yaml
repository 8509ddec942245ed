# Push the image of the Dockerfile, name it below, and run: kubectl apply --filename deploy/kubernetes.yaml
#
# One job works in a folder of checkpoints at a time. A StatefulSet stops the old pod before it starts the new one, and
# gives it the same volume.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: my-job
spec:
  replicas: 1
  serviceName: my-job
  selector:
    matchLabels:
      app.kubernetes.io/name: my-job
  template:
    metadata:
      labels:
        app.kubernetes.io/name: my-job
    spec:
      # On SIGTERM the job takes a checkpoint and publishes what it holds.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Those variables would be taken for options, if a service's name began with "millrace".
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        # Otherwise each start would open the job's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: job
          image: my-job:1
          args:
            - --checkpoint_dir=/var/lib/my_job/checkpoints
            - --status_port=8080
            # The probes come from outside the pod. The page is read-only, but has no login.
            - --status_host=0.0.0.0
          ports:
            - name: status
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: status
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: status
            timeoutSeconds: 5
          # The job fits its workers and its memory to these limits.
          resources:
            limits:
              cpu: "2"
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: state
              mountPath: /var/lib/my_job
            - name: spill
              mountPath: /tmp
      volumes:
        - name: spill
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
---
# It gives the pod a name in the cluster, at which Prometheus can read /metrics.
apiVersion: v1
kind: Service
metadata:
  name: my-job
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: my-job
  ports:
    - name: status
      port: 8080
