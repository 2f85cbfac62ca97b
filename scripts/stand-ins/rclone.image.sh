# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

rclone_image() {
    busybox_image
    conda_env rclone rclone=1.73.3
    # Bash brings the loader, which ldd does not list for a program that needs no library.
    programs "$tools/conda/rclone" /bin/bash "$tools/conda/rclone/bin/rclone"
    settings+=('ENV XDG_CONFIG_HOME=/config' 'WORKDIR /data' 'ENTRYPOINT ["rclone"]' 'CMD []')
}
