#!/bin/sh
# Runs every linter, or with `format` the formatters. The Makefile runs this as
#   lint.sh format | lint.sh check COMPILER_FLAGS...
set -u
goal=$1
shift

sources() {
    find . \( -name '.?*' -o -path ./build -o -name golden \) -prune -o -type f \( "$@" \) -print | sort
}

formatted_sources() {
    sources -name '*.[ch]' -o -name '*.cuh' -o -name '*.cpp' -o -name '*.hpp'
}

if [ "$goal" = format ]; then
    formatted_sources | xargs clang-format -i
    "$TOOLS/ruff" check --quiet --fix-only
    exec "$TOOLS/ruff" format --quiet
fi

status=0
report() {
    if [ "$1" = 0 ]; then echo "PASSED $2"; else echo "FAILED $2" && status=1; fi
}

formatted_sources | xargs clang-format --dry-run --Werror
report $? clang-format
"$TOOLS/ruff" format --quiet --check && "$TOOLS/ruff" check --quiet
report $? ruff
"$TOOLS/mypy" --no-error-summary
report $? mypy
# These lack a header: one that tilec writes, and NCCL's.
untidied="/ahead_of_time/$([ -n "$HAS_NCCL" ] || echo '|/examples/nccl/')"
findings=$(sources -name '*.c' | grep -vE "$untidied" | xargs -P "$JOBS" -I FILE clang-tidy --quiet FILE -- "$@" 2>&1)
tidy_status=$?
echo "$findings" | grep -v '^[0-9]* warnings* generated'
report $tidy_status clang-tidy
exit $status
