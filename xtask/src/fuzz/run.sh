#!/bin/sh
# usage: run.sh [REPORT [JOBS]]
# Compares random kernels on a device with the host. REPORT, by default fuzz.jsonl, gets a line for each that fails.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# SETTINGS
report=${1:-fuzz.jsonl}
jobs=${2:-$(nproc)}

work=$(mktemp -d "$here/running.XXXXXX")
trap 'rm -rf "$work"' EXIT
status=0
echo "$batches" | xargs -n 1 -P "$jobs" sh -ec '
    xz -dc "$1/$4.xz" >"$2/$4"
    chmod +x "$2/$4"
    "$2/$4" "$3" >"$2/$4.jsonl"
' sh "$here" "$work" "$device" || status=1

cat "$work"/*.jsonl | sed '/"finding":null/d' >"$report"
sed 's/,"inputs":.*//' "$report"
right=$(cat "$work"/*.jsonl | grep -c '"finding":null' || true)
echo "$right of $kernels kernels agree with the host on $device"
[ "$right" -eq "$kernels" ] && exit $status
