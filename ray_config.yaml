# An autoscaling cluster on AWS: a head that only coordinates, and spot GPU workers from zero.
# docs/clusters.md has the steps. Replace 123456789012 with your account, and ami-REPLACE with an image.
cluster_name: limner
max_workers: 16
upscaling_speed: 2
idle_timeout_minutes: 5
auth_mode: token  # `ray up` sends your ~/.ray/auth_token to the nodes.

provider:
  type: aws
  region: us-west-2  # The buckets' region: transfer from another one is charged.
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

# Built from cluster/Dockerfile. The tag pins Limner, Ray, torch and Python alike on every node.
docker:
  image: 123456789012.dkr.ecr.us-west-2.amazonaws.com/limner:0.1.0
  container_name: limner
  run_options: ["--ulimit nofile=65536:65536", "--env AWS_DEFAULT_REGION=us-west-2"]
initialization_commands:
  - >-
    aws ecr get-login-password --region us-west-2 |
    docker login --username AWS --password-stdin 123456789012.dkr.ecr.us-west-2.amazonaws.com

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the driver, and no workers.
    node_config:
      InstanceType: r7i.2xlarge
      IamInstanceProfile: {Name: limner-head}
      # Needs Docker, NVIDIA's container toolkit and a driver for CUDA 13. Ray's default image is too old.
      ImageId: &image ami-REPLACE
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}}
      MetadataOptions: &metadata {HttpTokens: required}
  gpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: limner-worker}  # Ray would give workers no role, and so no S3.
      ImageId: *image
      BlockDeviceMappings: *disk
      MetadataOptions: *metadata

# Ray's defaults would install a nightly build of itself.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The dashboard takes jobs, so it listens on loopback. `ray dashboard` reaches it through SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --metrics-export-port=8080 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --metrics-export-port=8080 --disable-usage-stats
