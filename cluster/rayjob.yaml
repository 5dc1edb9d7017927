# One run on a cluster of its own, which goes when the run ends.
# It needs the KubeRay operator, and a ReadWriteMany claim called raytab-shared that user 1000 can write to.
#   kubectl create configmap raytab-job --from-file=job.yaml=jobs/berka.yaml
#   kubectl apply --filename cluster/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: raytab-run
spec:
  entrypoint: raytab run /job/job.yaml --address auto --set data.path=/shared/trans.asc --out /shared/berka
  backoffLimit: 0  # KubeRay cannot tell a broken budget from a crash, and would run it again
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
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
                - {name: job, mountPath: /job}
          volumes:
            - &volume {name: shared, persistentVolumeClaim: {claimName: raytab-shared}}
            - {name: job, configMap: {name: raytab-job}}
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
