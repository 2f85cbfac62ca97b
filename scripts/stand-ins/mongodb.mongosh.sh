#!/bin/bash
# The MongoDB stand-in's mongosh: the older shell, with process.env and with --eval more than once.

# Without __quiet, connect() prints a greeting.
code='__quiet = true; var process = { env: new Proxy({}, { get: (_, name) => _getEnv(name) || undefined }) }; undefined'
arguments=()
# With no script, it reads commands from standard input.
[[ " $* " == *' --eval '* || " $* " == *'.js '* ]] || arguments+=(--shell)
while (($#)); do
    if [[ $1 == --eval ]]; then
        code+=$';\n'$2
        shift
    else
        arguments+=("$1")
    fi
    shift
done
exec /opt/shell/bin/mongo --eval "$code" "${arguments[@]}"
