// Times an axpy of 8 elements through Jit, which is nearly all the cost of the call itself.
#include <ingot/tensor.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>

int main() {
  const auto axpy = ingot::Jit([](const auto& a, const auto& x, const auto& y) { return a * x + y; });

  const float alpha = 2;
  const std::array<float, 8> x = {1, 2, 3, 4, 5, 6, 7, 8};
  const std::array<float, 8> y = {1, 1, 1, 1, 1, 1, 1, 1};
  std::array<float, 8> result = {};

  constexpr int kCalls = 10'000;
  std::array<double, 11> nanoseconds = {};
  for (double& sample : nanoseconds) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) {
      if (!axpy.Into(result, alpha, x, y).ok()) return 1;
    }
    sample = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kCalls;
  }
  std::ranges::sort(nanoseconds);
  std::cout << nanoseconds[nanoseconds.size() / 2] << " ns a call (median)\n";
  return result == std::array<float, 8>{3, 5, 7, 9, 11, 13, 15, 17} ? 0 : 1;
}
