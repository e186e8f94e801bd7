#!/bin/sh
# Runs GPU tests under compute-sanitizer: sanitize.sh JOBS PYTEST...
#
# Each share of the tests has a sanitizer of its own. One that watches many processes serves them in turn.
set -u
jobs=$1
shift
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
status=0
for tool in ${SANITIZER_TOOLS:-memcheck racecheck}; do
    pids=
    for share in $(seq "$jobs"); do
        # Failing driver calls are left out: the library expects some, and reports the others itself.
        TILEC_TEST_SANITIZER=$tool compute-sanitizer --tool "$tool" --target-processes application-only \
            --error-exitcode 1 --report-api-errors no --print-limit 20 "$@" --share "$share/$jobs" \
            >"$logs/$share" 2>&1 &
        pids="$pids $!"
    done
    share=0
    for pid in $pids; do
        wait "$pid" || status=1
        share=$((share + 1))
        echo "== $tool, share $share of $jobs"
        cat "$logs/$share"
    done
done
exit $status
