#!/bin/sh
# usage: sample.sh N
# Run in the folder stablehlo/: lists every Nth of its programs, leaving out those that fail on every back end.
printf '%s\n' testdata/*.mlir interpret/*.mlir | awk -v every="$1" '
  FILENAME != "-" { if ($1 == "any") known[$2]; next }
  !($0 in known) && ++count % every == 0
' "$(dirname "$0")/known_failures.txt" -
