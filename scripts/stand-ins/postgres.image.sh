# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

postgres_image() {
    busybox_image
    conda_env postgres postgresql=18 --relocate-prefix /usr/local
    local prefix=$tools/conda/postgres modules
    # The server's modules are the libraries that are not named lib*.
    mapfile -t modules < <(find "$prefix/lib" -maxdepth 2 -name '*.so' ! -name 'lib*' ! -path '*/engines-*' ! -path '*/ossl-*')
    programs "$prefix" /bin/bash "$prefix"/bin/{postgres,initdb,psql,{create,drop}{db,user},pg_{ctl,dump,dumpall,isready,restore}} \
        "${modules[@]}"
    tar -C "$prefix" -c --exclude={doc,man,info,locale,terminfo,icu,examples} share | tar -C "$root/usr/local" -x
    put "$repo/scripts/stand-ins/postgres.sh" /usr/local/bin/docker-entrypoint.sh
    # Alpine takes any UTF-8 locale's name and sorts by code point, as C.utf8 does.
    mkdir -p "$root/usr/lib/locale" "$root/docker-entrypoint-initdb.d"
    cp -rL /usr/lib/locale/C.utf8 "$root/usr/lib/locale/en_US.utf8"
    # This build's clients look for the socket in /tmp.
    printf '%s\n' "listen_addresses = '*'" "unix_socket_directories = '/var/run/postgresql,/tmp'" \
        >>"$(find "$root/usr/local/share" -name postgresql.conf.sample)"
    user postgres 70 /var/lib/postgresql /run/postgresql
    chmod 1777 "$root/var/lib/postgresql"
    chmod 3777 "$root/run/postgresql"
    stop_signal=SIGINT
    settings+=(
        'ENV LANG=en_US.utf8 PG_MAJOR=18 PGDATA=/var/lib/postgresql/18/docker'
        'VOLUME /var/lib/postgresql' 'EXPOSE 5432'
        'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["postgres"]'
    )
}
