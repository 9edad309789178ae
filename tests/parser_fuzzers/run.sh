#!/bin/sh
# Fuzzes parsers, starting from the files in tests/data. What each run finds is kept in BUILD/corpus for the next.
# usage: run.sh BUILD SECONDS [stablehlo|bytecode|hlo|onnx|arrays]...
set -eu
build=$1 seconds=$2
shift 2
[ $# -gt 0 ] || set -- stablehlo bytecode hlo onnx arrays
data=$(dirname "$0")/../data

for format in "$@"; do
  mkdir -p "$build/corpus/$format"
  "$build/tests/parser_fuzzers/fuzz_$format" -max_total_time="$seconds" -max_len=8192 -timeout=20 -verbosity=0 \
    -print_funcs=0 -print_final_stats=1 -artifact_prefix="$build/$format-" "$build/corpus/$format" "$data/$format"
done
