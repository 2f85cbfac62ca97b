# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

valkey_image() {
    busybox_image
    conda_env valkey valkey-server=9.1.0
    local prefix=$tools/conda/valkey
    programs "$prefix" "$prefix"/bin/valkey-{server,cli}
    ln -s valkey-server "$root/usr/local/bin/valkey-check-rdb"
    put "$repo/scripts/stand-ins/valkey.sh" /usr/local/bin/docker-entrypoint.sh
    user valkey 999 /home/valkey /data
    chmod 1777 "$root/data"
    settings+=('WORKDIR /data' 'EXPOSE 6379' 'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["valkey-server"]')
}
