#!/bin/sh
# Tests and times hipr on this machine's best device, or the one that HIPR_DEVICE names.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

usage() {
    cat >&2 <<END
usage: $0 test [FILTER..]        run the device tests
       $0 sanitize [FILTER..]    run them under NVIDIA's compute-sanitizer
       $0 bench OUT [FILTER..]   compare with the baselines, and write a line of JSON for each to OUT
       $0 all OUT                run every test and then every benchmark
       $0 demo [PHOTO]           find the edges in a photograph
END
    exit 2
}

[ $# -ge 1 ] || usage
task=$1
shift
case $task in
test | sanitize)
    skip="--skip simulat"
    status=0
    tests=$(mktemp "$here/tests/running.XXXXXX")
    HIPR_SKIP_LOG=$tests.skips
    export HIPR_SKIP_LOG
    trap 'rm -f "$tests" "$HIPR_SKIP_LOG"' EXIT
    : >"$HIPR_SKIP_LOG"
    chmod +x "$tests"
    for packed in "$here"/tests/*.gz; do
        gzip -dc "$packed" >"$tests"
        "$tests" --list "$@" |
            sed -n 's/^\(.*simulat.*\): test$/skipped \1: simulated GPUs need the toolchain that built the tests/p' >>"$HIPR_SKIP_LOG"
        if [ "$task" = test ]; then
            "$tests" $skip "$@" || status=1
        else
            # Some tests make the driver refuse a call on purpose.
            compute-sanitizer --error-exitcode 1 --report-api-errors no "$tests" $skip "$@" || status=1
        fi
    done
    echo "skips: $(($(sort -u "$HIPR_SKIP_LOG" | wc -l)))"
    sort -u "$HIPR_SKIP_LOG" | sed 's/^/  /'
    exit $status
    ;;
bench)
    [ $# -ge 1 ] || usage
    exec "$here/gpu" --baselines "$here/baselines" --out "$@"
    ;;
all)
    [ $# -eq 1 ] || usage
    status=0
    "$0" test || status=1
    "$0" bench "$1" || status=1
    exit $status
    ;;
demo) exec "$here/edges" --out edges.png "$@" ;;
*) usage ;;
esac
