#!/bin/sh
# Installs the Debian packages that are missing for the given purposes, saying so first.
# usage: install-packages.sh [build|service|test|cross|sysroot|viewers|package|timing|bundle|sanitize|lint|python]...
set -eu

packages=
for purpose in "$@"; do
  case $purpose in
    build) packages="$packages g++ cmake ninja-build llvm-19-dev libcli11-dev libfmt-dev nlohmann-json3-dev libprotozero-dev libxbyak-dev zlib1g-dev libzstd-dev libasio-dev opencl-c-headers" ;;
    test) packages="$packages libeigen3-dev libgtest-dev libgmock-dev openssl pkg-config pocl-opencl-icd ocl-icd-libopencl1 oclgrind python3" ;;
    service) packages="$packages libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc pkg-config" ;;
    cross) packages="$packages clang-19 lld-19 qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross wasi-libc nodejs" ;;
    sysroot) packages="$packages mmdebstrap" ;;
    viewers) packages="$packages chromium fonts-dejavu-core graphviz zsh fish" ;;
    package) packages="$packages dpkg-dev file git" ;;
    timing) packages="$packages time" ;;
    bundle) packages="$packages xz-utils" ;;
    sanitize) packages="$packages clang-19 libclang-rt-19-dev" ;;
    lint) packages="$packages clang-format-14 clang-tidy-19 git" ;;
    python) packages="$packages python3 python3-venv" ;;
    *) echo "install-packages.sh: unknown purpose '$purpose'" >&2; exit 2 ;;
  esac
done

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get, so these Debian packages or their equivalents are assumed:$packages"
  exit 0
fi

missing=
for package in $packages; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
  echo "Packages are missing. As root, run: apt-get install$missing" >&2
  exit 1
fi
echo "Installing the missing packages with ${sudo:+sudo }apt-get:$missing"
$sudo apt-get update -q
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends $missing
