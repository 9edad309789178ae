#!/bin/bash
# usage: packages.sh [deb|tarball|fetch|wheel|pip]...
# Tries each way of getting Ingot from a folder outside the checkout. The first, second and fourth need `make packages`;
# the others take what is committed. `deb` installs the packages in the system, and removes them again.
# $PYTHON is the Python that the last two are tried with.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
packages=$root/build/packages
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
export INGOT_CACHE=off
unset INGOT_LIBRARY PYTHONPATH

# usage: build_axpy LINES_THAT_FIND_INGOT [CMAKE_ARGUMENT...]
build_axpy() {
  cp "$root/examples/axpy.cc" .
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(user CXX)' "$1" 'add_executable(axpy axpy.cc)' \
    'target_link_libraries(axpy PRIVATE ingot::ingot)' >CMakeLists.txt
  cmake -B build -G Ninja "${@:2}" >/dev/null
  cmake --build build --parallel "$(nproc)" | tail -n 1
  build/axpy
}

run_example() { "$1" run "$root/examples/classifier.mlir" --random-inputs --verify >/dev/null; }

needs_only_the_basics() {
  if readelf -d "$@" | grep -E 'NEEDED|PATH' | grep -Ev 'lib(c|m|dl|rt|pthread)\.so|ld-linux'; then
    echo "it needs the libraries above, which a system may lack" >&2
    exit 1
  fi
}

try_deb() {
  if dpkg -s ingot &>/dev/null; then echo "skipped: this would replace the installed package ingot" && return; fi
  trap '$sudo dpkg --purge ingot-service ingot >/dev/null' EXIT
  $sudo apt-get install -y -q "$packages"/*.deb >/dev/null
  run_example /usr/bin/ingot
  /usr/bin/ingot serve --help | grep -q -- --listen
  build_axpy 'find_package(ingot REQUIRED)'
}

try_tarball() {
  tar xf "$packages"/ingot-*.tar.gz
  prefix=$(echo "$PWD"/ingot-*)
  needs_only_the_basics "$prefix/bin/ingot" "$prefix"/lib*/libingot.so
  run_example "$prefix/bin/ingot"
  build_axpy 'find_package(ingot REQUIRED)' -DCMAKE_PREFIX_PATH="$prefix"
}

try_fetch() {
  build_axpy "include(FetchContent)
FetchContent_Declare(ingot GIT_REPOSITORY file://$root GIT_TAG $(git -C "$root" rev-parse HEAD))
FetchContent_MakeAvailable(ingot)"
}

install_and_train() {
  "${PYTHON:-python3}" -m venv environment
  environment/bin/pip install -q "$1"
  run_example environment/bin/ingot
  cp "$root/tests/docs/fixtures/train.py" .
  JAX_PLATFORMS=ingot,cpu environment/bin/python train.py
}

try_wheel() {
  wheel=$(echo "$packages"/*.whl)
  (($(stat -c %s "$wheel") < 100000000)) || { echo "an index would refuse a wheel of this size" >&2 && exit 1; }
  install_and_train "$wheel[jax,onnx,torch]"
  library=$(echo environment/lib/*/site-packages/ingot/libingot_pjrt.so)
  needs_only_the_basics environment/bin/ingot "$library"
  environment/bin/python "$root/tests/package/ways_in.py" "$root/examples/classifier.onnx"
  JAX_PLATFORMS=ingot environment/bin/python "$root/examples/train_parallel.py" --processes 2 --steps 3
  # On the oldest glibc that it is for, with every symbol bound at once.
  old=$root/build-portable/toolchain/x86_64-conda-linux-gnu/sysroot/lib64
  LD_BIND_NOW=1 "$old/ld-linux-x86-64.so.2" --library-path "$old" --inhibit-cache environment/bin/ingot \
    run "$root/examples/classifier.mlir" --random-inputs --verify >/dev/null
  LD_BIND_NOW=1 LD_PRELOAD=$PWD/$library "$old/ld-linux-x86-64.so.2" --library-path "$old" environment/bin/ingot --version
}

# Before version 24, pip refuses a URL without a host.
try_pip() { install_and_train "ingot-compiler[jax] @ git+file://localhost$root"; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for way in ${*:-deb tarball fetch wheel pip}; do
  echo "== $way"
  mkdir "$work/$way"
  (cd "$work/$way"; "try_$way")
done
