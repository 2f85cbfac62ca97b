# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

mongodb_image() {
    busybox_image
    conda_env mongodb mongodb=7.0.34 mongo-tools=100.13.0
    # conda-forge has no mongosh, and this is its last release with the shell that came before.
    conda_env mongodb-shell mongodb=5.3.2
    local prefix=$tools/conda/mongodb
    # The old shell needs other versions of the same libraries.
    programs "$tools/conda/mongodb-shell" "$tools/conda/mongodb-shell/bin/mongo"
    mkdir "$root/opt"
    mv "$root/usr/local" "$root/opt/shell"
    programs "$prefix" /bin/bash "$prefix"/bin/{mongod,mongodump,mongorestore}
    put "$repo/scripts/stand-ins/mongodb.mongosh.sh" /usr/local/bin/mongosh
    put "$repo/scripts/stand-ins/mongodb.sh" /usr/local/bin/docker-entrypoint.sh
    user mongodb 999 /data/db /data/configdb
    settings+=(
        'ENV HOME=/data/db' 'VOLUME /data/db /data/configdb' 'EXPOSE 27017'
        'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["mongod"]'
    )
}
