# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

mailpit_image() {
    busybox_image
    conda_env mailpit mailpit=1.30.1
    programs "$tools/conda/mailpit" "$tools/conda/mailpit/bin/mailpit"
    ln -s usr/local/bin/mailpit "$root/mailpit"
    settings+=('EXPOSE 1025 1110 8025' 'ENTRYPOINT ["/mailpit"]' 'CMD []')
}
