#!/bin/sh
# Compares `ingot grad` with JAX's gradients, by the script conformance/gradients.py under $INGOT_SHARED.
# usage: gradients.sh INGOT [PROGRAM...]
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
script=${INGOT_SHARED:-$root/../shared}/conformance/gradients.py
python=${PYTHON:-$root/.venv/bin/python}
for needed in "$script" "$python"; do
  [ -f "$needed" ] || { echo "skipped: $needed is missing"; exit 77; }
done
exec "$python" "$script" --ingot "$@"
