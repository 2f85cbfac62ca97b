# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

mariadb_image() {
    busybox_image
    # conda-forge has no MariaDB server, so the version is the distribution's.
    need mariadbd:mariadb-server-core mariadb-dump:mariadb-client
    programs /nowhere /bin/bash /usr/sbin/mariadbd /usr/bin/{mariadb,mariadb-{dump,install-db},my_print_defaults,resolveip}
    # The official image has GNU sed, which restores depend on.
    programs /nowhere /usr/bin/sed
    mkdir -p "$root"/{usr/share,etc/mysql}
    local folder
    for folder in /usr/share/{mysql,mariadb}; do
        [[ ! -d $folder ]] || cp -rL "$folder" "$root/usr/share"
    done
    printf '%s\n' '[client-server]' socket=/run/mysqld/mysqld.sock '[mariadbd]' skip-name-resolve host-cache-size=0 \
        character-set-server=utf8mb4 pid-file=/run/mysqld/mysqld.pid >"$root/etc/mysql/my.cnf"
    put "$repo/scripts/stand-ins/mariadb.sh" /usr/local/bin/docker-entrypoint.sh
    user mysql 999 /var/lib/mysql /run/mysqld
    settings+=('VOLUME /var/lib/mysql' 'EXPOSE 3306' 'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["mariadbd"]')
}
