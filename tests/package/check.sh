#!/bin/bash
# usage: check.sh examples|released|specification SOURCE_DIR BUILD_DIR
# Installs the library in a temporary folder, then builds programs against it and runs them on each back end.
# The specification's files are in $INGOT_SHARED/spec (by default ../shared/spec); without them that part is skipped.
set -euo pipefail
part=$1 source=$2 build=$3
spec=${INGOT_SHARED:-$source/../shared}/spec
if [[ $part == specification && ! -f $spec/api_check.cc ]]; then
  echo "skipped: $spec/api_check.cc is missing"
  exit 77
fi
release=c4e0741
if [[ $part == released ]] && ! git -C "$source" cat-file -e "$release:examples" 2>/dev/null; then
  echo "skipped: git's history does not have the release, $release"
  exit 77
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for component in library program service; do
  cmake --install "$build" --prefix "$work/prefix" --component $component >/dev/null
done
library=$(find "$work/prefix" -name libingot.so)

check_examples() {
  # What the public headers' own inline code calls.
  helpers=$(grep -rhoP 'INGOT_API (.*? )?\K\w+(?=\(| \{)' "$work/prefix/include" | sort -u | paste -sd'|')
  if nm -DC --defined-only "$library" | cut -d' ' -f3- | grep -vE "^ingot::([A-Z]|operator|internal::($helpers)\b)"; then
    echo "the library exports the symbols above, which are not its API"
    exit 1
  fi
  cp -r "$source/examples" "$work/examples"
  run_examples
}

check_released() {
  git -C "$source" archive $release examples | tar x -C "$work"
  run_examples
}

run_examples() {
  cmake -S "$work/examples" -B "$work/build" -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
  cmake --build "$work/build" --parallel "$(nproc)"
  for backend in cpu interpreter; do
    for example in "$work"/examples/*.cc; do
      echo "$(basename "$example") on $backend"
      INGOT_BACKEND=$backend "$work/build/$(basename "$example" .cc)"
    done
  done
  cmake -S "$work/examples/backend" -B "$work/abacus" -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
  cmake --build "$work/abacus"
  export INGOT_BACKEND=$work/abacus/libabacus.so
  "$work/build/axpy"
  "$work/prefix/bin/ingot" devices | grep 'an abacus'
  ("$work/prefix/bin/ingot" run "$work/examples/classifier.mlir" --random-inputs 2>&1 || true) | grep 'abacus cannot run this'
  # White and grey stay, pure red clips, and the orange (200, 100, 50) grows more saturated.
  printf 'P6 # made here\n4 1 255\n\377\377\377\200\200\200\377\0\0\310\144\062' | "$work/build/wide_color" |
    tail -c 12 | od -An -tu1 | xargs | diff - <(echo 255 255 255 128 128 128 255 0 0 215 93 31)
}

check_specification() {
  # The two samples, without the prose between their lines.
  {
    echo '#include <ingot/ingot.h>'
    awk '/^std::unique_ptr<xla::Literal> ComputeAxpy/ {inside = 1; print; next}
         inside && /^[ }]/ {print}
         /^}/ {inside = 0}' "$spec/specification.txt" | sed -E 's/(xla|util|gtl)::/ingot::/g'
    cat <<'END'
int main() {
  using ingot::Literal;
  const auto a = ComputeAxpyParameters(Literal::R0(2.0F), Literal::R1<float>({1, 2}), Literal::R1<float>({10, 20}));
  const auto b = ComputeAxpyConstants(2, {1, 2}, {10, 20});
  return a->ToString() == "f32[2] {12, 24}" && b->ToString() == a->ToString() ? 0 : 1;
}
END
  } >"$work/samples.cc"
  cp "$spec/api_check.cc" "$work"
  read -ra flags <<<"${CXXFLAGS:-} $(PKG_CONFIG_PATH=$(dirname "$library")/pkgconfig pkg-config --cflags --libs ingot)"
  for program in samples api_check; do
    "${CXX:-c++}" -std=c++20 "$work/$program.cc" "${flags[@]}" -o "$work/$program"
    for backend in $("$work/prefix/bin/ingot" devices | grep -v 'no device' | cut -d' ' -f1 | uniq); do
      echo "$program on $backend"
      INGOT_BACKEND=$backend "$work/$program"
    done
  done
  [[ -x $work/prefix/bin/ingot-serve ]] || return 0

  # The same program against a server. Its custom call is a function of its own, so the server is given a copy.
  echo "api_check on a server"
  coproc exec "$work/prefix/bin/ingot" serve --listen 127.0.0.1:0 \
    --custom-call "$build/tests/service/libingot_test_targets.so:weighted_rows:(f32[2,3],f32[3]):f32[2]" 2>"$work/log"
  trap 'kill $COPROC_PID; rm -rf "$work"' EXIT
  read -r _ _ address <&"${COPROC[0]}"
  INGOT_REMOTE=$address "$work/api_check"
  grep -q 'Execute OK' "$work/log"
}

"check_$part"
