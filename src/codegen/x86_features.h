// The extensions of x86-64 that LLVM can select for kernel IR, and where CPUID reports each.
#pragma once

#include <cstdint>

namespace ingot::codegen {

enum CpuidRegister : std::uint8_t { kEax, kEbx, kEcx, kEdx };

struct X86Feature {
  const char* name;  // LLVM's
  std::uint32_t leaf;
  std::uint32_t subleaf;
  CpuidRegister in;
  int bit;
  std::uint32_t saved_state = 0;  // the bits of XCR0 that say that the system keeps its registers
};

inline constexpr std::uint32_t kExtendedLeaves = 0x80000000;

// clang-format off
inline constexpr X86Feature kX86Features[] = {
    {"+sse3", 1, 0, kEcx, 0},           {"+ssse3", 1, 0, kEcx, 9},          {"+fma", 1, 0, kEcx, 12},
    {"+sse4.1", 1, 0, kEcx, 19},        {"+sse4.2", 1, 0, kEcx, 20},        {"+movbe", 1, 0, kEcx, 22},
    {"+popcnt", 1, 0, kEcx, 23},        {"+avx", 1, 0, kEcx, 28, 0x6},      {"+f16c", 1, 0, kEcx, 29},
    {"+bmi", 7, 0, kEbx, 3},            {"+avx2", 7, 0, kEbx, 5},           {"+bmi2", 7, 0, kEbx, 8},
    {"+avx512f", 7, 0, kEbx, 16, 0xE6}, {"+avx512dq", 7, 0, kEbx, 17},      {"+avx512ifma", 7, 0, kEbx, 21},
    {"+avx512cd", 7, 0, kEbx, 28},      {"+avx512bw", 7, 0, kEbx, 30},      {"+avx512vl", 7, 0, kEbx, 31},
    {"+avx512vbmi", 7, 0, kEcx, 1},     {"+avx512vbmi2", 7, 0, kEcx, 6},    {"+gfni", 7, 0, kEcx, 8},
    {"+avx512vnni", 7, 0, kEcx, 11},    {"+avx512bitalg", 7, 0, kEcx, 12},  {"+avx512vpopcntdq", 7, 0, kEcx, 14},
    {"+avx512fp16", 7, 0, kEdx, 23},    {"+avxvnni", 7, 1, kEax, 4},        {"+avx512bf16", 7, 1, kEax, 5},
    {"+avxifma", 7, 1, kEax, 23},       {"+avxvnniint8", 7, 1, kEdx, 4},    {"+avxneconvert", 7, 1, kEdx, 5},
    {"+egpr", 7, 1, kEdx, 21, 0x80000},
    {"+lzcnt", kExtendedLeaves + 1, 0, kEcx, 5},  {"+sse4a", kExtendedLeaves + 1, 0, kEcx, 6},
    {"+xop", kExtendedLeaves + 1, 0, kEcx, 11},   {"+fma4", kExtendedLeaves + 1, 0, kEcx, 16},
    {"+tbm", kExtendedLeaves + 1, 0, kEcx, 21},
};
// clang-format on

}  // namespace ingot::codegen
