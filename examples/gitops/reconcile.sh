#!/bin/sh
# Usage: [CLI=terraform] reconcile.sh plan|apply|watch
# Run it in a root module, after `init`.
set -eu
cli=${CLI:-tofu}

case ${1-} in
plan) # For a pull request: saves the plan, with all its consequences in the output.
    "$cli" plan -input=false -out=tfplan
    ;;
apply) # After the merge: does what was reviewed, or nothing.
    "$cli" apply -input=false tfplan
    ;;
watch) # On a timer: exits with 2 and says why, if the target has drifted.
    "$cli" plan -input=false -lock=false -detailed-exitcode
    ;;
*) echo "usage: $0 plan|apply|watch" >&2 && exit 1 ;;
esac
