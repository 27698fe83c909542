# One site. It needs the Secret "fedsurv-site" and the claim "fedsurv-cohorts": see docs/deployment.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fedsurv-site}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: fedsurv-site}
spec:  # Nothing may connect to a site.
  podSelector: {matchLabels: {app: fedsurv-site}}
  policyTypes: [Ingress]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fedsurv-site}
spec:
  replicas: 1
  strategy: {type: Recreate}  # Only one process may keep the site's records.
  selector: {matchLabels: {app: fedsurv-site}}
  template:
    metadata: {labels: {app: fedsurv-site}}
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
          image: fedsurv-site:0.2.0
          # Links, so that a changed policy.toml in the Secret takes effect without a restart.
          command:
            - sh
            - -ec
            - |
              mkdir -p /var/lib/fedsurv/site
              ln -sf /etc/fedsurv/* /var/lib/fedsurv/site/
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
        - name: site
          image: fedsurv-site:0.2.0
          args: [site, run, --json]
          env:
            - {name: FEDSURV_TRUSTED_GROUP, value: "10001"}
          securityContext: *confined
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 4Gi}
          # A restart mends no expired policy, so only readiness asks whether a study could run.
          livenessProbe:
            exec: {command: [fedsurv, site, status, --alive]}
            initialDelaySeconds: 30
            periodSeconds: 60
            timeoutSeconds: 20
            failureThreshold: 5
          readinessProbe:
            exec: {command: [fedsurv, site, status]}
            periodSeconds: 30
            timeoutSeconds: 20
          volumeMounts:
            - {name: state, mountPath: /var/lib/fedsurv}
            - {name: settings, mountPath: /etc/fedsurv, readOnly: true}
            - {name: cohorts, mountPath: /data, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: fedsurv-site}
        - name: settings
          secret: {secretName: fedsurv-site, defaultMode: 0440}
        - name: cohorts
          persistentVolumeClaim: {claimName: fedsurv-cohorts, readOnly: true}
        - name: scratch
          emptyDir: {sizeLimit: 1Gi}
