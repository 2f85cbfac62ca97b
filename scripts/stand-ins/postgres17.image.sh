# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.
# The recipe of release 18, with the older package and the folder where the older official image keeps its data.
postgres17_image() {
    # shellcheck source=scripts/stand-ins/postgres.image.sh
    source "$repo/scripts/stand-ins/postgres.image.sh"
    eval "$(declare -f postgres_image | sed -E 's/=18/=17/; s,(conda_env |conda/)postgres,&17,
        s,/18/docker,/data,; s,(VOLUME|user postgres 70 [^ ]*) ,&/var/lib/postgresql/data ,
        s,(VOLUME [^ ]*) /var/lib/postgresql,\1,')"
    postgres_image
}
