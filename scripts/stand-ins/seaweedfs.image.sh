# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

seaweedfs_image() {
    busybox_image
    need curl
    conda_env seaweedfs seaweedfs=4.18
    programs "$tools/conda/seaweedfs" "$(command -v curl)" "$tools/conda/seaweedfs/bin/weed"
    mv "$root/usr/local/bin/weed" "$root/usr/bin"
    put "$repo/scripts/stand-ins/seaweedfs.sh" /entrypoint.sh
    printf '%s\n' '[leveldb2]' 'enabled = true' 'dir = "/data/filerldb2"' | put /dev/stdin /etc/seaweedfs/filer.toml
    user seaweed 1000 /home/seaweed /data /data/filerldb2
    settings+=('VOLUME /data' 'WORKDIR /data' 'ENTRYPOINT ["/entrypoint.sh"]' 'CMD []')
}
