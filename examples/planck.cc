// Finds the peak of Planck's law at several temperatures. Peak wavelength times temperature is Wien's constant.
#include <ingot/ingot.h>

#include <cmath>
#include <iostream>

namespace {

using ingot::F64;
using ingot::ShapeUtil;

constexpr double kPlanck = 6.62607015e-34;
constexpr double kLightSpeed = 299792458;
constexpr double kBoltzmann = 1.380649e-23;
constexpr ingot::int64 kWavelengths = 100'000;

// Of two (radiance, wavelength) pairs, the one with more radiance.
std::unique_ptr<ingot::Computation> Brighter(ingot::ComputationBuilder& parent) {
  const auto b = parent.CreateSubBuilder("brighter");
  const auto scalar = [&](int number) { return b->Parameter(number, ShapeUtil::MakeShape(F64, {}), ""); };
  const std::array x = {scalar(0), scalar(1), scalar(2), scalar(3)};
  b->Select(b->Ge(x[0], x[2]), b->Tuple({x[0], x[1]}), b->Tuple({x[2], x[3]}));
  return b->BuildAndNoteError();
}

}  // namespace

int main() {
  const ingot::Literal kelvins = ingot::Literal::R1<double>({300, 1000, 2700, 5772, 12000});
  ingot::Client* client = ingot::ClientLibrary::ClientLibraryOrDie();
  ingot::ComputationBuilder b(client, "planck");
  const auto number = [&](double value) { return b.ConstantR0<double>(value); };

  // A row for each temperature, of wavelengths from 100 nm to 100 um in equal ratios.
  const auto temperature = b.Parameter(0, kelvins.shape(), "temperature");
  const auto step = b.Iota(ShapeUtil::MakeShape(F64, {kelvins.shape().dimensions()[0], kWavelengths}), 1);
  const auto wavelength = b.Mul(number(1e-7), b.Exp(b.Mul(step, number(std::log(1000.0) / kWavelengths))));
  const auto exponent = b.Div(number(kPlanck * kLightSpeed / kBoltzmann), b.Mul(wavelength, temperature, {0}));
  const auto radiance =
      b.Div(number(2 * kPlanck * kLightSpeed * kLightSpeed), b.Mul(b.Pow(wavelength, number(5)), b.Expm1(exponent)));
  const auto peak = b.VariadicReduce({radiance, wavelength}, {number(-1), number(0)}, *Brighter(b), {1});
  b.Mul(b.GetTupleElement(peak, 1), temperature);

  const auto data = client->TransferToServer(kelvins).ConsumeValueOrDie();
  const auto products = client->ExecuteAndTransfer(*b.Build().ConsumeValueOrDie(), {data.get()}).ConsumeValueOrDie();
  for (ingot::int64 i = 0; i < kelvins.shape().dimensions()[0]; ++i) {
    const auto product = products->Get<double>({i});
    std::cout << kelvins.Get<double>({i}) << " K: " << product << " m K\n";
    if (!(std::abs(product - 2.898e-3) < 0.0005e-3)) return 1;
  }
  return 0;
}
