// A short discrete Fourier transform as straight-line code.
#pragma once

#include <vector>

#include "kernel/builder.h"

namespace ingot::kernel {

struct Complex {
  Value real;
  Value imaginary;
};

// result[k] = the sum over j of signal[j] * exp(direction * 2 pi i j k / n)
std::vector<Complex> Fourier(std::vector<Complex> signal, int direction);

}  // namespace ingot::kernel
