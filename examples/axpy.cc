// alpha * x + y, once with parameters and once with the inputs built into the graph.
#include <ingot/ingot.h>

#include <algorithm>
#include <iostream>
#include <vector>

namespace {

using ingot::Literal;

// Compiled once, this serves any inputs of the same shapes.
Literal WithParameters(ingot::Client* client, const Literal& alpha, const Literal& x, const Literal& y) {
  ingot::ComputationBuilder b(client, "axpy");
  const auto scaled = b.Mul(b.Parameter(0, alpha.shape(), "alpha"), b.Parameter(1, x.shape(), "x"));
  b.Add(scaled, b.Parameter(2, y.shape(), "y"));
  const auto axpy = b.Build().ConsumeValueOrDie();

  const auto send = [&](const Literal& value) { return client->TransferToServer(value).ConsumeValueOrDie(); };
  return *client->ExecuteAndTransfer(*axpy, {send(alpha).get(), send(x).get(), send(y).get()}).ConsumeValueOrDie();
}

// The optimizer sees these values, but new ones need a new compilation.
Literal WithConstants(ingot::Client* client, const Literal& alpha, const Literal& x, const Literal& y) {
  ingot::ComputationBuilder b(client, "axpy");
  const auto scaled = b.Mul(b.ConstantLiteral(alpha), b.ConstantLiteral(x));
  b.Add(scaled, b.ConstantLiteral(y));
  return *client->ExecuteAndTransfer(*b.Build().ConsumeValueOrDie(), {}).ConsumeValueOrDie();
}

}  // namespace

int main() {
  ingot::Client* client = ingot::ClientLibrary::ClientLibraryOrDie();
  const Literal alpha = Literal::R0<float>(2.5);
  const Literal x = Literal::R1<float>({1, 2, 3, 4});
  const Literal y = Literal::R1<float>({10, 20, 30, 40});
  for (const Literal& result : {WithParameters(client, alpha, x, y), WithConstants(client, alpha, x, y)}) {
    std::cout << result.ToString() << '\n';
    if (!std::ranges::equal(result.data<float>(), std::vector<float>{12.5, 25, 37.5, 50})) return 1;
  }
  return 0;
}
