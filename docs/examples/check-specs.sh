#!/usr/bin/env bash
# Checks the specs of a pull request: check-specs.sh BASE SPEC...
# Prints what changed since the revision BASE as Markdown, and fails if a spec is invalid or differs from its lock.
set -euo pipefail
base=$1
shift
review=(--review)  # for data outside the repository, add: --allow FOLDER

likespec validate "${review[@]}" "$@" >&2
status=0
for spec in "$@"; do
    if git cat-file -e "$base:$spec" 2>/dev/null; then
        # Status 1 only says that the two differ.
        likespec diff "$base:$spec" "$spec" "${review[@]}" --format markdown || [ $? -eq 1 ] || status=1
    else
        echo "\`$spec\` is new."
    fi
    echo
    likespec run "$spec" "${review[@]}" --locked >&2 || status=1
done
exit "$status"
