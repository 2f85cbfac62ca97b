# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

# conda-forge has no Prometheus 3, so the entry keeps to the flags and keys that this version has too.
prometheus_image() {
    busybox_image
    conda_env prometheus prometheus=2.34.0
    programs "$tools/conda/prometheus" "$tools/conda/prometheus/bin/prometheus"
    ln -s /usr/local/bin/prometheus "$root/bin/prometheus"
    mkdir -p "$root"/{etc/,}prometheus
    echo 'scrape_configs: []' >"$root/etc/prometheus/prometheus.yml"
    printf '%s\n' ./prometheus ./etc/prometheus >>"$work/owned"
    owner=65534
    settings+=(
        'USER nobody' 'VOLUME /prometheus' 'WORKDIR /prometheus' 'EXPOSE 9090' 'ENTRYPOINT ["/bin/prometheus"]'
        'CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]'
    )
}
