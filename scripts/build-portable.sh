#!/bin/sh
# usage: build-portable.sh ENVIRONMENT OUTPUT
# Builds the wheel and the tarball that run on any Linux with glibc 2.28, with the Python environment's pip.
# Debian's compiler and LLVM would need Debian's own glibc, so these come from conda-forge.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
environment=$(realpath "$1")
output=$(realpath -m "$2")
work=$root/build-portable
tools=$work/toolchain

if [ ! -d "$tools" ]; then
  command -v micromamba >/dev/null || { echo "build-portable.sh needs micromamba, to install conda-forge's compiler" >&2; exit 1; }
  echo "Installing a compiler, LLVM and libraries from conda-forge in $tools"
  micromamba create -q -y -p "$tools" -c conda-forge gxx_impl_linux-64=13 sysroot_linux-64=2.28 llvmdev=19 \
    asio cli11 fmt nlohmann_json opencl-headers xbyak zlib zstd-static
fi
sed -i 's/%{!static:-rpath [^}]*}//' "$tools"/lib/gcc/*/*/specs # or the binaries would look for libraries in this folder
ln -sfn /usr/include/protozero "$tools/include/protozero" # headers alone, which conda-forge lacks
rm -f "$tools/include/iconv.h"                       # GNU libiconv's, which hides the C library's
"$environment/bin/pip" install -q auditwheel patchelf twine

rm -rf "$work/wheel"
CC=$tools/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/bin/x86_64-conda-linux-gnu-g++ \
  "$environment/bin/pip" wheel -v --no-build-isolation --no-deps -w "$work/wheel" "$root" \
  -Cbuild-dir="$work/objects" -Cbuild.targets='ingot_pjrt;ingot_command;ingot_shared' \
  -Ccmake.define.INGOT_PORTABLE=ON -Ccmake.define.CMAKE_PREFIX_PATH="$tools"

# It refuses a wheel that needs more than the tag promises.
PATH=$environment/bin:$PATH auditwheel repair --plat manylinux_2_28_x86_64 --only-plat -w "$output" "$work"/wheel/*.whl
"$environment/bin/twine" check --strict "$output"/*.whl
cpack --config "$work/objects/CPackConfig.cmake" -G TGZ -B "$output"
