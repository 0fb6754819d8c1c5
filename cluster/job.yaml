# A job file: `limner run --config job.yaml`. Any flag of the command is a key.
version: 1
source: s3://archive/photos
dest: s3://archive/limned
tasks: [sketch, upscale]
