image: rclone/rclone:1.73.3

x-rclone: &rclone |
  export RCLONE_CONFIG= RCLONE_S3_PROVIDER=SeaweedFS RCLONE_S3_ENV_AUTH=true RCLONE_S3_ENDPOINT="$AWS_ENDPOINT_URL_S3"
  export RCLONE_RETRIES=1 RCLONE_LOW_LEVEL_RETRIES=2 RCLONE_CONTIMEOUT=5s
  eval "$0"

write: [sh, -c, *rclone, 'printf %s "$VALUE" | rclone rcat ":s3:$AWS_BUCKET/$KEY"']
read: [sh, -c, *rclone, 'rclone cat ":s3:$AWS_BUCKET/$KEY"']
login: [sh, -c, *rclone, 'rclone lsf ":s3:$AWS_BUCKET"']
skip:
  sessions: S3 has no session. Each request is signed.
