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
git ls-files -z '*.cc' | xargs -0 -n 1 -P "$(nproc)" clang-tidy-19 -p build --quiet || status=1
exit $status
