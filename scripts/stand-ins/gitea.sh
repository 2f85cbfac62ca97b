#!/bin/bash
# The entry point of the Gitea stand-in. As in the official image, GITEA__section__KEY sets a key of app.ini.
set -e

mkdir -p "$HOME" "$GITEA_CUSTOM" "$GITEA_TEMP"
[[ -f $GITEA_APP_INI ]] || cat >"$GITEA_APP_INI" <<INI
RUN_USER = git
[server]
APP_DATA_PATH = $GITEA_WORK_DIR
START_SSH_SERVER = true
SSH_PORT = 2222
SSH_LISTEN_PORT = 2222
[repository]
ROOT = $HOME/repositories
[database]
DB_TYPE = sqlite3
PATH = $GITEA_WORK_DIR/data/gitea.db
INI

# Of two values for one key, Gitea takes the later.
for variable in "${!GITEA__@}"; do
    name=${variable#GITEA__} value=${!variable}
    if [[ $name == *__FILE ]]; then name=${name%__FILE} value=$(<"$value"); fi
    name=${name//_0[xX]2[eE]_/.}
    section=${name%%__*}
    section=${section,,}
    [[ ${section:-default} != default ]] || section=DEFAULT
    printf '\n[%s]\n%s = """%s"""\n' "$section" "${name#*__}" "$value"
done >>"$GITEA_APP_INI"

(($#)) || set -- gitea web
exec "$@"
