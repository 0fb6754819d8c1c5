# Starts cluster/rayjob.yaml, from the ConfigMap `limner-job`, each night and waits for its end.
# It never overlaps itself: Kubernetes skips a night while the last one's pod waits, and that pod refuses
# to replace a RayJob that has not ended.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: limner-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 0  # Failed photos fail the job, and a second try at once would fail the same way.
      template:
        spec:
          serviceAccountName: limner-nightly
          restartPolicy: Never
          volumes:
            - {name: job, configMap: {name: limner-job}}
          containers:
            - name: start
              image: registry.example.com/kubectl:1.37  # Any image with kubectl and a shell.
              volumeMounts:
                - {name: job, mountPath: /job}
              command: [sh, -euc]
              args:
                - |
                  job=/job/rayjob.yaml
                  state() { kubectl get -f $job --ignore-not-found -o 'jsonpath={.status.jobDeploymentStatus}'; }
                  case $(state) in
                    Complete | *Failed) kubectl delete -f $job ;;
                  esac
                  kubectl create -f $job
                  while sleep 60; do
                    now=$(state) || continue
                    case $now in
                      Complete) break ;;
                      *Failed | "") exit 1 ;;
                    esac
                  done
                  test "$(kubectl get -f $job -o 'jsonpath={.status.jobStatus}')" = SUCCEEDED
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: limner-nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: limner-nightly
rules:
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [create, delete, get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: limner-nightly
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: limner-nightly}
subjects:
  - {kind: ServiceAccount, name: limner-nightly}
