# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

gitea_image() {
    busybox_image
    need curl
    conda_env gitea gitea=1.25.5 --relocate-prefix /usr/local
    local prefix=$tools/conda/gitea name
    programs "$prefix" /bin/bash "$(command -v curl)" "$prefix"/bin/{gitea,git}
    for name in receive-pack upload-archive upload-pack; do ln -s git "$root/usr/local/bin/git-$name"; done
    mkdir -p "$root"/{app/gitea,usr/local/share/git-core/templates}
    mv "$root/usr/local/bin/gitea" "$root/app/gitea"
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nexec /app/gitea/gitea --config "$GITEA_APP_INI" "$@"\n' | put /dev/stdin /usr/local/bin/gitea
    put "$repo/scripts/stand-ins/gitea.sh" /usr/local/bin/docker-entrypoint.sh
    user git 1000 /var/lib/gitea/git /var/lib/gitea /etc/gitea
    settings+=(
        'ENV GITEA_WORK_DIR=/var/lib/gitea GITEA_CUSTOM=/var/lib/gitea/custom GITEA_APP_INI=/etc/gitea/app.ini'
        'ENV GITEA_TEMP=/tmp/gitea TMPDIR=/tmp/gitea HOME=/var/lib/gitea/git'
        'USER 1000:1000' 'VOLUME /var/lib/gitea /etc/gitea' 'WORKDIR /var/lib/gitea' 'EXPOSE 2222 3000'
        'ENTRYPOINT ["/usr/local/bin/docker-entrypoint.sh"]' 'CMD []'
    )
}
