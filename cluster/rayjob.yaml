# One run on Kubernetes, with KubeRay 1.6 or later. Its cluster is made for it and removed after it.
# Replace the image and the two locations. The service account `limner` must have a role for the buckets.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: limner
spec:
  entrypoint: limner run s3://archive/photos s3://archive/limned
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # It runs the driver, and no workers.
      template:
        spec:
          serviceAccountName: limner
          restartPolicy: Never
          containers:
            - name: head
              image: &image registry.example.com/limner:0.1.0
              resources:
                requests: {cpu: "4", memory: 32Gi}
                limits: {cpu: "4", memory: 32Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: limner
            restartPolicy: Never
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: *image
                resources:
                  requests: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
