# A standing cluster for `raytab submit`: a head that takes no work, and 0 to 8 spot GPU workers.
# It needs the KubeRay operator, and a ReadWriteMany claim called raytab-shared that user 1000 can write to.
#   ray get-auth-token --generate | kubectl create secret generic raytab-token --from-file=auth_token=/dev/stdin
#   kubectl apply --filename cluster/raycluster.yaml
#   kubectl port-forward service/raytab-head-svc 8265
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: raytab
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: raytab-token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        restartPolicy: Never
        securityContext: &user {runAsNonRoot: true, runAsUser: 1000}
        containers:
          - name: head
            image: &image CHANGE-ME/raytab:0.1.0  # built from cluster/Dockerfile
            resources:
              limits: {cpu: "4", memory: 16Gi}  # each job's driver runs here, and holds its table
            volumeMounts:
              - &mount {name: shared, mountPath: /shared}
        volumes:
          - &volume {name: shared, persistentVolumeClaim: {claimName: raytab-shared}}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          securityContext: *user
          # Each provider has its own label for spot nodes. On GKE, it is cloud.google.com/gke-spot: "true".
          nodeSelector: {karpenter.sh/capacity-type: spot}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: *image
              resources:
                limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
              volumeMounts: [*mount]
          volumes: [*volume]
