// Times an axpy of 8 elements through an Executable, which is nearly all the cost of the call itself.
#include <ingot/ingot.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <vector>

int main() {
  ingot::Client* client = ingot::ClientLibrary::ClientLibraryOrDie();
  const ingot::Shape vector = ingot::ShapeUtil::MakeShape(ingot::F32, {8});
  ingot::ComputationBuilder b(client, "axpy");
  const auto scaled =
      b.Mul(b.Parameter(0, ingot::ShapeUtil::MakeShape(ingot::F32, {}), "alpha"), b.Parameter(1, vector, "x"));
  b.Add(scaled, b.Parameter(2, vector, "y"));
  const auto axpy = client->Compile(*b.Build().ConsumeValueOrDie()).ConsumeValueOrDie();

  const float alpha = 2;
  const std::array<float, 8> x = {1, 2, 3, 4, 5, 6, 7, 8};
  const std::array<float, 8> y = {1, 1, 1, 1, 1, 1, 1, 1};
  std::array<float, 8> result = {};
  std::vector<std::byte> scratch(axpy->scratch_bytes());

  constexpr int kCalls = 10'000;
  std::array<double, 11> nanoseconds = {};
  for (double& sample : nanoseconds) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) {
      if (!axpy->Run({&alpha, x.data(), y.data()}, {result.data()}, scratch).ok()) return 1;
    }
    sample = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kCalls;
  }
  std::ranges::sort(nanoseconds);
  std::cout << nanoseconds[nanoseconds.size() / 2] << " ns a call (median)\n";
  return result == std::array<float, 8>{3, 5, 7, 9, 11, 13, 15, 17} ? 0 : 1;
}
