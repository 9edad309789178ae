#!/bin/sh
# Runs the schedules' tests on Oclgrind. PoCL takes a group's threads in turn and forgives a stray address, so it hides the
# races and the misaligned or out-of-bounds accesses that this simulator reports.
# usage: simulated.sh INGOT_TESTS DISGUISE GROUP_SIZE SHARED_BYTES
set -eu
simulator=$(find /usr/lib /usr/local/lib -maxdepth 3 -name liboclgrind-rt-icd.so | head -n 1)
if [ -z "$simulator" ]; then
  echo "skipped: Oclgrind is not installed"
  exit 77
fi
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
echo "$simulator" >"$folder/simulator.icd"

# It does about a million multiplications a second.
slow='*LargeTiles*:*PaddedRows*'
[ -n "${INGOT_LONG_TESTS:-}" ] ||
  slow="$slow:*LongSums*:*Contraction_Few*:*ArePacked*:*SplitTheSum*:*Bytes*:*Epilogue*:*Layouts*:*AreStable*:*TopK*"

# It divides as the host does, without claiming to round correctly.
OCL_ICD_VENDORS=$folder OPENCL_LAYERS=$2 DISGUISE_F32=0xbf \
  OCLGRIND_MAX_WGSIZE=$3 OCLGRIND_LOCAL_MEM_SIZE=$4 OCLGRIND_GLOBAL_MEM_SIZE=1000000000 \
  OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_NUM_THREADS=1 OCLGRIND_MAX_ERRORS=10 OCLGRIND_LOG="$folder/log" \
  "$1" --gtest_brief=1 --gtest_filter="*/opencl-$slow"
# The log exists once the simulator has been opened.
cat "$folder/log"
[ ! -s "$folder/log" ]
