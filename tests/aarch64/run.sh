#!/bin/sh
# Builds Ingot for AArch64, and runs its JIT under qemu-user: the unit tests, and a sample of the conformance programs.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$root/build-aarch64
export QEMU_LD_PREFIX="$build/sysroot" INGOT_CACHE=off

if [ ! -d "$QEMU_LD_PREFIX" ]; then
  echo "Unpacking Debian's arm64 libraries in $QEMU_LD_PREFIX"
  mkdir -p "$build"
  rm -rf "$build/unpacked"
  mmdebstrap --quiet --variant=extract --arch=arm64 --include=llvm-19-dev,libstdc++-12-dev,zlib1g-dev,libzstd-dev \
    --include=libcli11-dev,libfmt-dev,nlohmann-json3-dev,libprotozero-dev,libeigen3-dev,libgtest-dev,libgmock-dev \
    bookworm "$build/unpacked"
  # Absolute links and paths would lead out of the folder.
  find "$build/unpacked/usr/lib" -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$build/unpacked" {} \;
  sed -i 's|;/usr/lib/aarch64-linux-gnu/lib\([a-z0-9]*\)\.so|;\1|' "$build/unpacked/usr/lib/llvm-19/lib/cmake/llvm/LLVMExports.cmake"
  mv "$build/unpacked" "$QEMU_LD_PREFIX"
fi

cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING --toolchain "$root/tests/aarch64/toolchain.cmake" \
  -DCMAKE_SYSROOT="$QEMU_LD_PREFIX" -DLLVM_DIR="$QEMU_LD_PREFIX/usr/lib/llvm-19/lib/cmake/llvm" \
  -DINGOT_BUILD_TESTS=ON -DINGOT_WITH_JAX=OFF -DINGOT_WITH_SERVICE=OFF -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
cmake --build "$build" -j "$(nproc)" --target ingot_tests

# With all the extensions that kernels use, and with none.
for processor in max cortex-a72; do
  QEMU_CPU=$processor "$root/tests/conformance/stablehlo.sh" "$build/emulated-ingot" cpu 16 || [ $? = 77 ]
done
# Those left out link objects with this machine's compiler, or start the test program again.
export GTEST_FILTER='-ApplicationTest.*:Constants.*:Aot*:*.WritesAnObjectFile:*DeathTest.*'
jobs=$(nproc)
seq 0 $((jobs - 1)) | xargs -P "$jobs" -I {} env GTEST_TOTAL_SHARDS="$jobs" GTEST_SHARD_INDEX={} \
  qemu-aarch64 "$build/tests/ingot_tests" --gtest_brief=1
