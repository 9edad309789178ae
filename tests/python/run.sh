#!/bin/sh
# usage: run.sh LIBRARY [UNITTEST_ARGUMENT...]
# Tests the package in python/ with that build of the library, using $PYTHON or else the one from `make python`.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
python=${PYTHON:-$root/.venv/bin/python}
if [ ! -x "$python" ]; then
  echo "skipped: $python is missing; run make python"
  exit 77
fi
INGOT_LIBRARY=$(realpath "$1")
shift
export INGOT_LIBRARY INGOT_CACHE=off JAX_PLATFORMS=ingot,cpu PYTHONPATH="$root/python" PYTHONDONTWRITEBYTECODE=1
exec "$python" -m unittest discover -s "$root/tests/python" "$@"
