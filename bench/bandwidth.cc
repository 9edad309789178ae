// Measures how fast all cores together read from memory, which bounds a model that uses each weight once a token.
//   c++ -std=c++20 -O2 -march=native -pthread bench/bandwidth.cc -o bandwidth && ./bandwidth
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

namespace {

using Line = std::uint64_t __attribute__((vector_size(64)));

constexpr size_t kBytes = size_t{1} << 30;
constexpr int kRounds = 5;

volatile std::uint64_t sink;

// Several streams side by side keep more reads in flight than one.
void Read(const Line* lines, size_t count, size_t streams) {
  const size_t length = count / streams - 17;  // so that the streams fall in different cache sets
  Line sum = {};
  for (size_t i = 0; i < length; ++i) {
    for (size_t stream = 0; stream < streams; ++stream) sum ^= lines[stream * length + i];
  }
  std::uint64_t folded = 0;
  for (size_t lane = 0; lane < sizeof(Line) / sizeof(folded); ++lane) folded ^= sum[lane];
  sink = folded;
}

}  // namespace

int main() {
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  madvise(memory, kBytes, MADV_HUGEPAGE);
  std::memset(memory, 1, kBytes);
  const size_t cores = std::thread::hardware_concurrency();
  const size_t share = kBytes / sizeof(Line) / cores;
  for (const size_t streams : {1, 2, 4, 8, 16}) {
    std::vector<double> rates;
    for (int round = 0; round < kRounds; ++round) {
      const auto start = std::chrono::steady_clock::now();
      {
        std::vector<std::jthread> threads(cores);
        for (size_t core = 0; core < cores; ++core)
          threads[core] = std::jthread(Read, static_cast<const Line*>(memory) + core * share, share, streams);
      }
      rates.push_back(kBytes / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / 1e9);
    }
    std::ranges::sort(rates);
    std::printf("%zu cores, %2zu streams each: median %.1f GB/s, best %.1f\n", cores, streams, rates[kRounds / 2],
                rates.back());
  }
}
