# A head that takes no work, and 0 to 8 spot GPU workers. Fill in each CHANGE-ME, then:
#   ray up cluster/aws.yaml
#   ray dashboard cluster/aws.yaml    # an SSH tunnel to http://127.0.0.1:8265
cluster_name: raytab
auth_mode: token
max_workers: 8
idle_timeout_minutes: 2

# The security group that Ray makes admits the cluster's own nodes, and SSH from anywhere.
# To narrow that, give both node types `SecurityGroupIds`.
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # a stopped node would keep rows on its disk
auth:
  ssh_user: ubuntu

docker:
  image: CHANGE-ME/raytab:0.1.0  # built from cluster/Dockerfile
  container_name: raytab
  run_options: ["--ulimit nofile=65536:65536", "--group-add=$(id -g)"]
  worker_run_options: ["--gpus=all"]
initialization_commands:  # `docker login` goes here, if the registry is private
  # Ray mounts the token as a private file of the SSH user, who need not be user 1000 as the image's is.
  # This command and --group-add let the container read it.
  - token=$(echo /tmp/ray_tmp_mount/*/~/.ray/auth_token) && chgrp $(id -g) $token && chmod 640 $token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.2xlarge  # each job's driver runs here, and holds its table
      ImageId: &image ami-CHANGE-ME  # Ubuntu with Docker, an NVIDIA driver and the container toolkit
      IamInstanceProfile: {Name: CHANGE-ME}  # may use the bucket, manage instances and pass the workers' role
      BlockDeviceMappings: &disks
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g6.xlarge
      ImageId: *image
      IamInstanceProfile: {Name: CHANGE-ME}  # may use the bucket
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disks

# The image has everything. Without these two lines, Ray's defaults would install packages over it.
setup_commands: []
head_setup_commands: []

# `ray stop` reaches only the container's own processes, and lets `ray up` be run again.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
