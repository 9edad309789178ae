#!/bin/sh
# usage: gpu-bundle.sh BUILD_DIR
# Packs the program, the JAX plugin, the benchmarks and a sample of the conformance programs for another machine.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/ingot-gpu-bundle
mkdir -p "$bundle/lib" "$bundle/programs" "$bundle/bench"

cp -r "$root/python" "$root/LICENSE" "$bundle"
cp "$root"/bench/*.py "$bundle/bench"
cp "$root/scripts/gpu-bundle-run.py" "$bundle/run"
strip -o "$bundle/ingot" "$build/ingot"
strip -o "$bundle/python/ingot/libingot_pjrt.so" "$build/libingot_pjrt.so"
# The C and C++ libraries must be the machine's own, which its GPU driver shares.
ldd "$build/ingot" "$build/libingot_pjrt.so" | awk '$2 == "=>" && $1 !~ /^lib(c|m|gcc_s|stdc\+\+)\.so/ { print $3 }' |
  sort -u | xargs -r cp -t "$bundle/lib"

cp "$root/tests/data/stablehlo/checked.mlir" "$bundle/programs"
shared=${INGOT_SHARED:-$root/../shared}
if [ -f "$shared/bench/gpu_workloads.py" ]; then
  cp "$shared"/bench/*.py "$bundle/bench"
else
  echo "There is no $shared/bench/gpu_workloads.py, so the bundle has only the benchmarks that are sized for a CPU."
fi
suite=$shared/stablehlo
if [ -d "$suite/testdata" ]; then
  (cd "$suite" && "$root/tests/conformance/sample.sh" 4 | xargs cp -t "$bundle/programs")
else
  echo "There is no $suite/testdata, so the bundle has only one program to check."
fi

tar -C "$work" -c ingot-gpu-bundle | xz -2 -T0 >"$work/bundle.tar.xz"
mv "$work/bundle.tar.xz" "$build/ingot-gpu-bundle.tar.xz"
du -h "$build/ingot-gpu-bundle.tar.xz"
