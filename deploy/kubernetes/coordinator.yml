# One coordinator. It needs the Secret "fedsurv-coordinator": see docs/deployment.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fedsurv-coordinator}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: fedsurv-coordinator}
spec:
  type: LoadBalancer  # It passes TCP through: the coordinator ends TLS itself.
  externalTrafficPolicy: Local  # So that the log names the true address of a refused call.
  selector: {app: fedsurv-coordinator}
  ports:
    - {name: fleet, port: 443, targetPort: fleet}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fedsurv-coordinator}
spec:
  replicas: 1
  strategy: {type: Recreate}  # Only one process may serve the folder.
  selector: {matchLabels: {app: fedsurv-coordinator}}
  template:
    metadata: {labels: {app: fedsurv-coordinator}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: folder
          image: fedsurv-coordinator:0.2.0
          # What the folder has stays, such as its roster and a certificate that it renewed itself.
          command:
            - sh
            - -ec
            - |
              mkdir -p /var/lib/fedsurv/coordinator /var/lib/fedsurv/results
              cd /var/lib/fedsurv/coordinator
              [ -e sites.toml ] || cat /etc/fedsurv/sites.toml > sites.toml
              for file in /etc/fedsurv/*; do [ -e "${file##*/}" ] || ln -sf "$file" .; done
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits: {cpu: 100m, memory: 64Mi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/fedsurv}
            - {name: settings, mountPath: /etc/fedsurv, readOnly: true}
      containers:
        - name: coordinator
          image: fedsurv-coordinator:0.2.0
          args: [coordinator, serve, --json]
          ports:
            - {name: fleet, containerPort: 8443}
          securityContext: *confined
          resources:  # Studies run in this container too.
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 4Gi}
          livenessProbe:
            tcpSocket: {port: fleet}
            initialDelaySeconds: 15
            periodSeconds: 30
          readinessProbe:
            exec: {command: [fedsurv, coordinator, status]}
            periodSeconds: 30
            timeoutSeconds: 20
          volumeMounts:
            - {name: state, mountPath: /var/lib/fedsurv}
            - {name: settings, mountPath: /etc/fedsurv, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: fedsurv-coordinator}
        - name: settings
          secret: {secretName: fedsurv-coordinator, defaultMode: 0440}
        - name: scratch
          emptyDir: {sizeLimit: 1Gi}
