#!/bin/sh
# Runs the tests marked `sanitize` under compute-sanitizer, given the pytest command.
set -u
status=0
for tool in memcheck racecheck; do
    echo "== $tool"
    # Failing driver calls are left out: the library expects some, and reports the others itself.
    TILEC_TEST_SANITIZER=$tool compute-sanitizer --tool $tool --target-processes all --error-exitcode 1 \
        --report-api-errors no --print-limit 20 "$@" -m sanitize || status=1
done
exit $status
