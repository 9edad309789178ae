#!/bin/sh
# Runs StableHLO's own test programs, which are not part of this project: the folders stablehlo/testdata and
# stablehlo/interpret under $INGOT_SHARED. Only the files in known_failures.txt may fail, and each is shown with its reason.
# usage: stablehlo.sh INGOT BACKEND [N]    With N, only every Nth program.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
ingot=$(realpath "$1")
suite=${INGOT_SHARED:-$here/../../../shared}/stablehlo
if [ ! -d "$suite/testdata" ]; then
  echo "skipped: there is no $suite/testdata; INGOT_SHARED names the folder that holds stablehlo/"
  exit 77
fi

cd "$suite"
for folder in testdata interpret; do
  if [ $# = 3 ]; then "$here/sample.sh" "$3" | grep "^$folder/"; else ls "$folder"/*.mlir; fi |
    xargs -x -s 1000000 "$ingot" check --backend "$2" || true
done | awk -v backend="$2" '
  FILENAME != "-" { if ($1 == "any" || $1 == backend) { file = $2; $1 = $2 = ""; reasons[file] = substr($0, 2) }; next }
  /^FAIL / {
    file = $2; sub(/:.*/, "", file)
    if (file in reasons) { print "known failure: " file ":" reasons[file] } else { print; unexpected++ }
  }
  /^[0-9]+ passed/ { print; finished++ }
  END { exit unexpected > 0 || finished != 2 }
' "$here/known_failures.txt" -
