#!/bin/sh
# usage: wheel.sh ENVIRONMENT
# Tests the package as pip installed it there, with JAX's libraries, TensorFlow and the examples. It downloads models.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
python=$1/bin/python
export INGOT_CACHE=off
unset INGOT_LIBRARY PYTHONPATH

JAX_PLATFORMS=ingot,cpu "$python" -m unittest discover -s "$root/tests/libraries"
"$python" -m unittest discover -s "$root/tests/tensorflow"
"$python" -m unittest discover -s "$root/tests/torch"
"$python" -m unittest discover -s "$root/tests/models"
"$python" "$root/examples/keras_model.py"

ours=$(JAX_PLATFORMS=ingot "$python" "$root/examples/gpt2.py" | grep -v 'tokens per second')
theirs=$(JAX_PLATFORMS=cpu "$python" "$root/examples/gpt2.py" | grep -v 'tokens per second')
echo "$ours"
[ "$ours" = "$theirs" ] || { echo "but XLA gives: $theirs" >&2; exit 1; }
