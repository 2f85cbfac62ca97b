#!/bin/sh
# Runs the server, and its hooks. Secrets reach `bao` on standard input or in its environment.
# shellcheck disable=SC3040
set -euo pipefail
umask 077
export VAULT_ADDR=http://127.0.0.1:8200 no_proxy='*' NO_PROXY='*'

data=/openbao/file
format='plugwire kv dump 1'

die() { printf '%s\n' "$*" >&2 && exit 1; }

# retry COMMAND...: for up to a minute, and shows only the last failure.
retry() {
    deadline=$(($(date +%s) + 60))
    until problem=$("$@" 2>&1); do
        [ "$(date +%s)" -lt "$deadline" ] || die "$problem"
        sleep 0.1
    done
}

digest() { printf %s "$*" | sha256sum | cut -c1-64; }

# mask LABEL HEX: encrypts or decrypts, by XOR with SHA-256 of the secret, the file's salt, the label and a counter.
mask() {
    rest=$2 pad='' block=0
    while [ -n "$rest" ]; do
        [ -n "$pad" ] || { block=$((block + 1)) && pad=$(digest "$UNSEAL_SECRET" "$salt" "$1" "$block"); }
        printf %02x $((0x${rest%"${rest#??}"} ^ 0x${pad%"${pad#??}"}))
        rest=${rest#??} pad=${pad#??}
    done
}

# The volume has the unseal key and the root token only in masked form, so it is of no use without UNSEAL_SECRET.
load_keys() {
    read -r salt check masked_key masked_token <$data/keys
    [ "$check" = "$(digest "$UNSEAL_SECRET" "$salt" check)" ] || die "UNSEAL_SECRET is not the one that this data was made with."
}

initialise() {
    answer=$(bao operator init -key-shares=1 -key-threshold=1 -format=json | tr -d ' \n')
    key=$(echo "$answer" | sed -n 's/.*"unseal_keys_hex":\["\([0-9a-f]*\)".*/\1/p')
    token=$(echo "$answer" | sed -n 's/.*"root_token":"\([^"]*\)".*/\1/p')
    { [ -n "$key" ] && [ -n "$token" ]; } || die "The answer to the initialisation has no keys."
    salt=$(head -c 16 /dev/urandom | xxd -p)
    token=$(printf %s "$token" | xxd -p | tr -d '\n')
    echo "$salt $(digest "$UNSEAL_SECRET" "$salt" check) $(mask key "$key") $(mask token "$token")" >$data/keys.new
    sync $data/keys.new
    mv $data/keys.new $data/keys
    sync $data
}

unseal() {
    retry wget -q -Y off -O /dev/null $VAULT_ADDR/v1/sys/init
    [ -e $data/keys ] || initialise
    load_keys
    mask key "$masked_key" | bao write sys/unseal key=- >/dev/null
}

serve() {
    if [ -e $data/keys ]; then
        load_keys
    else
        # keys.new stands from before the storage is made until the keys are safe. Such storage was never unsealed
        # for use, so it holds nothing. Any other is not deleted.
        [ -e $data/keys.new ] || [ ! -e $data/raft ] || die "$data/keys is missing, and the data cannot be unsealed without it."
        : >$data/keys.new
        sync $data
        rm -rf $data/raft
        mkdir $data/raft
    fi
    bao version >$data/version
    # A server that stays sealed is stopped, so that its restart tries again.
    { "$0" unseal || kill $$; } &
    exec bao server -config=/openbao.hcl
}

as_root() {
    load_keys
    VAULT_TOKEN=$(mask token "$masked_token" | xxd -r -p)
    export VAULT_TOKEN
}

as_user() {
    VAULT_TOKEN=$(printf %s "$PLUGWIRE_PASSWORD" | bao write -field=token auth/approle/login role_id="$PLUGWIRE_USER" secret_id=-)
    export VAULT_TOKEN
    trap 'rm -rf "${spool-}"; bao token revoke -self >/dev/null 2>&1 || true' EXIT
}

# list PATH: prints its keys, one on each line. `bao` fails for an empty list too, but then prints {}.
list() {
    keys=$(bao list -format=json "$1") || [ "$keys" = '{}' ] || return
    printf '%s\n' "$keys" |
        sed -n 's/^  "\(.*\)",\{0,1\}$/\1/; T; s/\\\\/\n/g; s/\\"/"/g; s/\\u003c/</g; s/\\u003e/>/g; s/\\u0026/\&/g; s/\n/\\/g; p'
}

# has auth|secrets PATH
has() {
    mounts=$(bao "$1" list -format=json) || exit
    case $mounts in *"
  \"$2/\": {"*) ;; *) return 1 ;; esac
}

policies() { list sys/policies/acl | sed -n "/^$PLUGWIRE_USER-/p"; }

mount_engine() {
    has secrets "$PLUGWIRE_NAME" || bao secrets enable -path="$PLUGWIRE_NAME" -version=2 kv >/dev/null
    # A new engine refuses requests for a moment.
    retry bao read "$PLUGWIRE_NAME/config"
}

grant() {
    as_root
    has auth approle || bao auth enable approle >/dev/null
    mount_engine
    # A token can do nothing once its only policy is gone. The random part keeps it so if the user is granted again.
    policy=$(policies)
    policy=${policy:-$PLUGWIRE_USER-$(head -c 8 /dev/urandom | xxd -p)}
    bao policy write "$policy" - >/dev/null <<EOF
path "$PLUGWIRE_NAME/*" { capabilities = ["create", "read", "update", "patch", "delete", "list"] }
path "auth/token/lookup-self" { capabilities = ["read"] }
path "auth/token/renew-self" { capabilities = ["update"] }
path "auth/token/revoke-self" { capabilities = ["update"] }
path "sys/capabilities-self" { capabilities = ["update"] }
EOF
    role=auth/approle/role/$PLUGWIRE_USER
    bao write "$role" role_id="$PLUGWIRE_USER" token_policies="$policy" token_no_default_policy=true token_period=24h >/dev/null
    # Registering a secret twice is an error.
    known=$(printf %s "$PLUGWIRE_PASSWORD" | bao write -field=secret_id_accessor "$role/secret-id/lookup" secret_id=- 2>/dev/null) || known=
    [ -n "$known" ] || printf %s "$PLUGWIRE_PASSWORD" | bao write "$role/custom-secret-id" secret_id=- >/dev/null
}

revoke() {
    as_root
    if has auth approle; then bao delete "auth/approle/role/$PLUGWIRE_USER" >/dev/null; fi
    policies | while read -r policy; do bao policy delete "$policy" >/dev/null; done
}

purge() {
    as_root
    bao secrets disable "$PLUGWIRE_NAME" >/dev/null
}

logins() {
    as_root
    if has auth approle; then list auth/approle/role; fi
}

verify() {
    VAULT_ADDR=http://$PLUGWIRE_HOST:$PLUGWIRE_PORT
    as_user
    bao read "$PLUGWIRE_NAME/config" >/dev/null
}

# member INDENT NAME: prints, on one line, the value of that member of $secret, which has one member on each line.
member() {
    printf '%s\n' "$secret" | awk -v start="$1\"$2\": " -v end="$1}" '
        index($0, start) == 1 { $0 = substr($0, length(start) + 1); if ($0 != "{") { sub(/,$/, ""); printf "%s", $0 } else inside = 1 }
        inside && index($0, end) == 1 { printf "}"; inside = 0 }
        inside { sub(/^ */, ""); printf "%s", $0 }'
}

# For each secret under a folder, three lines: its path, its current value and its custom metadata.
dump_folder() {
    list "$PLUGWIRE_NAME/metadata/$1" | while IFS= read -r key; do
        case $key in */) dump_folder "$1$key"; continue ;; esac
        if ! secret=$(bao read -format=json "$PLUGWIRE_NAME/data/$1$key"); then
            # It may have metadata, and no version yet.
            [ "$(bao read -field=current_version "$PLUGWIRE_NAME/metadata/$1$key")" = 0 ] || die "Cannot read $1$key."
            continue
        fi
        value=$(member '    ' data)
        [ "$value" = null ] || printf '/%s\n%s\n%s\n' "$1$key" "$value" "$(member '      ' custom_metadata)"
    done
}

dump() {
    as_user
    echo "$format"
    dump_folder ''
    echo end
}

# The whole dump is read first, so that one that is cut short changes nothing. It is kept off the disk.
restore() {
    as_user
    spool=$(mktemp -p /dev/shm)
    { read -r line && [ "$line" = "$format" ]; } || die "This is not a dump of secrets."
    cat >"$spool"
    [ "$(tail -n 1 "$spool")" = end ] || die "The dump is cut short."
    (purge; mount_engine)
    while IFS= read -r path && read -r value && read -r custom; do
        printf '{"data":%s}' "$value" | bao write "$PLUGWIRE_NAME/data$path" - >/dev/null
        case $custom in
        '{"'*) printf '{"custom_metadata":%s}' "$custom" | bao write "$PLUGWIRE_NAME/metadata$path" - >/dev/null ;;
        esac
    done <"$spool"
}

# `bao` has no prompt of its own. With no arguments, this is a shell in which it is logged in.
shell() {
    as_user
    unset UNSEAL_SECRET
    export VAULT_KV_MOUNT="$PLUGWIRE_NAME"
    if [ $# = 0 ]; then sh; else bao "$@"; fi
}

"$@"
