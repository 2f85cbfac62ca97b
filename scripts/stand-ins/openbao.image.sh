# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

# There is no package of OpenBao, so `bao` is Vault, from which it was forked. The official entry point is left out.
openbao_image() {
    busybox_image
    conda_env vault vault=1.21.4
    # It needs no library but the loader, which ldd then does not list. Bash brings that.
    programs "$tools/conda/vault" /bin/bash "$tools/conda/vault/bin/vault"
    mv "$root/usr/local/bin/vault" "$root/usr/bin/bao"
    user openbao 100 /home/openbao /openbao /openbao/{config,file,logs}
    settings+=('USER openbao' 'VOLUME /openbao/logs /openbao/file' 'EXPOSE 8200')
}
