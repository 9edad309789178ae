// Measures the machine's f32 peak: independent chains of fused multiply-adds on every core, with nothing to load.
// Build with: c++ -O2 -march=native -std=c++20 -pthread bench/fma_peak.cc
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

constexpr int kChains = 12;  // more than the latency times the number of units
constexpr int kSteps = 4'000'000;
constexpr int kRounds = 41;

volatile float opaque = 0.5F;

void Spin() {
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kChains> chains{};
  for (Vector& chain : chains) chain += opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = chain * factor + factor;
  }
  float sum = 0;
  for (const Vector& chain : chains) sum += chain[0] + chain[kLanes - 1];
  if (sum == 0) std::puts("unreachable, but the compiler cannot know");
}

}  // namespace

int main() {
  const unsigned cores = std::thread::hardware_concurrency();
  std::vector<double> rates;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> others(cores - 1);
      for (std::jthread& thread : others) thread = std::jthread(Spin);
      Spin();
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    rates.push_back(2e-9 * kLanes * kChains * kSteps * cores / time.count());
  }
  std::ranges::sort(rates);
  std::printf("%u cores, %d lanes: median %.1f GFLOP/s, best %.1f\n", cores, kLanes, rates[kRounds / 2], rates.back());
}
