// Finds the peak of Planck's law at several temperatures. Peak wavelength times temperature is Wien's constant.
#include <ingot/tensor.h>

#include <iostream>

namespace {

using namespace ingot;

constexpr double kPlanck = 6.62607015e-34;
constexpr double kLightSpeed = 299792458;
constexpr double kBoltzmann = 1.380649e-23;

Tensor Radiance(const Tensor& wavelength, const Tensor& kelvins) {
  return 2 * kPlanck * kLightSpeed * kLightSpeed / Pow(wavelength, 5) /
         Expm1(kPlanck * kLightSpeed / kBoltzmann / (wavelength * kelvins));
}

// The best of some wavelengths from 100 nm to 100 um, refined by Newton's method.
Tensor Peak(const Tensor& kelvins) {
  const Tensor grid = Pow(10, Linspace(-7, -4, 100));
  return For(5, grid[ArgMax(Radiance(grid, kelvins))], [&](const Tensor&, const Tensor& at) {
    return at - Grad(Radiance)(at, kelvins) / Grad(Grad(Radiance))(at, kelvins);
  });
}

}  // namespace

int main() {
  const Tensor kelvins = {300.0, 1000, 2700, 5772, 12000};
  const Tensor products = Jit(Vmap(Peak))(kelvins) * kelvins;
  std::cout << products << " m K\n";
  return All(Abs(products - 2.897771955e-3) < 1e-12).As<bool>() ? 0 : 1;
}
