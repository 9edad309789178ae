#!/bin/sh
# usage: wheel.sh ENVIRONMENT
# Tests the package as pip installed it there, with TensorFlow and with the examples, one of which downloads GPT-2.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
python=$1/bin/python
export INGOT_CACHE=off
unset INGOT_LIBRARY PYTHONPATH

library=$("$python" -c 'from ingot import _library; print(_library.path())')
if readelf -d "$library" "$1/bin/ingot" | grep NEEDED | grep -Ev 'lib(c|m|z|gcc_s|stdc\+\+)\.so|ld-linux'; then
  echo "the wheel needs the libraries above, which a system may lack" >&2
  exit 1
fi
"$1/bin/ingot" run "$root/examples/classifier.mlir" --random-inputs --verify

"$python" -m unittest discover -s "$root/tests/tensorflow"
"$python" "$root/examples/keras_model.py"

ours=$(JAX_PLATFORMS=ingot "$python" "$root/examples/gpt2.py" | grep -v 'tokens per second')
theirs=$(JAX_PLATFORMS=cpu "$python" "$root/examples/gpt2.py" | grep -v 'tokens per second')
echo "$ours"
[ "$ours" = "$theirs" ] || { echo "but XLA gives: $theirs" >&2; exit 1; }
