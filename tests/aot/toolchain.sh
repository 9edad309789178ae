#!/bin/sh
# usage: toolchain.sh cc TARGET ARGUMENT...   compiles C for the target
#        toolchain.sh link TARGET PROGRAM FILE...
#        toolchain.sh run TARGET PROGRAM
# TARGET is a triple, or empty for this machine. Debian's packages for it are those of `install-packages.sh cross`.
set -eu
step=$1 target=$2
shift 2
case $target in
  aarch64*) cc="clang-19 --target=$target" flags="-static -fuse-ld=lld -lm" runner=qemu-aarch64 ;;
  wasm32*) cc="clang-19 --target=wasm32-wasi" flags="-nodefaultlibs -lc" runner="node $(dirname "$0")/run_wasi.js" ;;
  *) cc=cc flags="-nodefaultlibs -lm -lc -lpthread" runner= ;;  # without libgcc, which a model must not need
esac
# shellcheck disable=SC2086
case $step in
  cc) exec $cc "$@" ;;
  link) exec $cc -o "$@" $flags ;;
  run) exec $runner "$1" ;;
esac
