#!/bin/sh
# Runs every linter. clang-tidy reads the compile commands of build/, which must be configured with the tests.
set -eu
cd "$(dirname "$0")/.."

tools=build/linters
[ -x $tools/bin/mypy ] || { python3 -m venv $tools && $tools/bin/pip install -q ruff==0.17.8 mypy==2.5.0; }

status=0
$tools/bin/ruff check . || status=1
$tools/bin/ruff format --check . || status=1
$tools/bin/mypy || status=1
git ls-files -z '*.cc' '*.h' | xargs -0 clang-format-14 --dry-run --Werror || status=1
# Most sources are compiled, and so checked, a folder at a time. The others are checked one by one.
units=$(sed -n 's/^ *"file": "\(.*unity_.*\.cxx\)".*/\1/p' build/compile_commands.json)
# shellcheck disable=SC2086
{
  echo "$units"
  git ls-files '*.cc' | while read -r source; do grep -qF "/$source\"" $units || echo "$source"; done
} | xargs -n 1 -P "$(nproc)" clang-tidy-19 -p build --config-file=.clang-tidy --quiet || status=1
exit $status
