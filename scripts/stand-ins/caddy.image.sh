# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

caddy_image() {
    busybox_image
    need curl
    conda_env caddy caddy=2.11.2
    programs /nowhere "$(command -v curl)"
    put "$tools/conda/caddy/bin/caddy" /usr/bin/caddy
    mkdir -p "$root"/{config,data,etc,usr/share}/caddy "$root/srv" "$root/etc/ssl/certs"
    chmod 1777 "$root"/{config,data}/caddy
    printf ':80 {\n\troot * /usr/share/caddy\n\tfile_server\n}\n' >"$root/etc/caddy/Caddyfile"
    echo 'Caddy is running.' >"$root/usr/share/caddy/index.html"
    settings+=(
        'ENV CADDY_VERSION=v2.11.2 XDG_CONFIG_HOME=/config XDG_DATA_HOME=/data'
        'EXPOSE 80 443 443/udp 2019' 'WORKDIR /srv'
        'CMD ["caddy", "run", "--config", "/etc/caddy/Caddyfile", "--adapter", "caddyfile"]'
    )
}
