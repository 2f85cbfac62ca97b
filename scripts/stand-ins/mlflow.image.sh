# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

# A server that takes traces over OTLP/HTTP. conda-forge's Jaeger is older than that protocol.
mlflow_image() {
    busybox_image
    conda_env mlflow mlflow-skinny=3.10.1 python=3.12 alembic flask flask-cors nomkl numpy sqlalchemy \
        --relocate-prefix /usr/local
    local prefix=$tools/conda/mlflow modules
    mapfile -t modules < <(find "$prefix/lib/python3.12" -name '*.so' ! -name '_tkinter*')
    programs "$prefix" "$prefix"/bin/{python3.12,mlflow} "${modules[@]}"
    tar -C "$prefix" -c --exclude={'*.so','*.a',tests,pip,idlelib,ensurepip} lib/python3.12 | tar -C "$root/usr/local" -x
    ln -s python3.12 "$root/usr/local/bin/python"
    ln -s python3.12 "$root/usr/local/bin/python3"
}
