# shellcheck shell=bash
# Shared by the scripts in this folder, which keep all that they download or build in .tools.

set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$repo/.tools
# shellcheck disable=SC2034
{
    version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$repo/Cargo.toml")
    platform=$(uname -sm | tr 'A-Z ' 'a-z_' | sed 's/x86_64/amd64/; s/aarch64/arm64/')
}
PATH=$PATH:/usr/sbin:/sbin
# The user's own CLI settings could swap the provider, or add warnings to output that is parsed here.
export TF_CLI_CONFIG_FILE=/dev/null CHECKPOINT_DISABLE=1

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2 && exit 1; }
have() { command -v "$1" >/dev/null; }
root_on_debian() { [[ $EUID == 0 ]] && have apt-get; }

# need COMMAND[:PACKAGE]...: installs the Debian package of each missing command, or says what to install.
need() {
    local item missing=()
    for item; do have "${item%:*}" || missing+=("${item#*:}"); done
    ((${#missing[@]})) || return 0
    root_on_debian || die "some programs are missing. On Debian or Ubuntu: sudo apt-get install ${missing[*]}"
    say "Installing ${missing[*]}"
    (
        # A policy script that exits with 101 keeps packages from starting their services.
        if [[ ! -e /usr/sbin/policy-rc.d ]]; then
            trap 'rm /usr/sbin/policy-rc.d' EXIT
            printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
            chmod +x /usr/sbin/policy-rc.d
        fi
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    )
}

# What scripts/engine runs.
need_engine() {
    need dockerd:docker.io iptables ip:iproute2 unshare:util-linux dnsmasq:dnsmasq-base curl openssl
    need docker:docker-cli # Part of docker.io until Debian 13.
}

# Rattler, the conda project's own library, can fetch micromamba given only Python.
need_micromamba() {
    PATH=$PATH:$tools/conda/micromamba/bin
    have micromamba && return
    if root_on_debian; then need pip3:python3-pip; fi
    say "Installing micromamba"
    pip3 install --quiet --disable-pip-version-check --upgrade --target "$tools/rattler" 'py-rattler==0.28.*' &&
        PYTHONPATH=$tools/rattler python3 -c 'import asyncio, rattler, sys
records = asyncio.run(rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect()))
asyncio.run(rattler.install(records, sys.argv[1], show_progress=False))' "$tools/conda/micromamba"
    have micromamba || die "install micromamba (conda-forge's package manager), put it on PATH and try again"
}

# conda_env NAME ARGUMENT...: makes .tools/conda/NAME from conda-forge, unless it was made with the same arguments.
conda_env() {
    local prefix=$tools/conda/$1
    shift
    [[ -f $prefix/.made && $(<"$prefix/.made") == "$*" ]] && return
    need_micromamba || exit
    say "Installing $1 from conda-forge"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    echo "$*" >"$prefix/.made"
}

# stand_in_digest NAME...: a digest of all that decides what is in these stand-in images.
stand_in_digest() {
    local each
    for each; do cat "$repo/scripts/stand-in" "$repo/scripts/stand-ins/$each".* 2>/dev/null || true; done | cksum | cut -d' ' -f1
}

# start_engine: runs a private, empty engine until stop_engine or the end of this shell, and points DOCKER_HOST at it.
start_engine() {
    engine_dir=$(mktemp -d -t plugwire-XXXXXX)
    coproc engine { exec setsid "$repo/scripts/engine" "$engine_dir"; }
    engine_pid=$!
    read -r _ <&"${engine[0]}" || die "the private Docker engine did not start"
    unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH
    export DOCKER_HOST=unix://$engine_dir/docker.sock
}

stop_engine() {
    echo off >&"${engine[1]}"
    wait "$engine_pid"
}
