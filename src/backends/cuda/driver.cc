#include "backends/cuda/driver.h"

#include "base/error.h"

namespace ingot::cuda {
namespace {

constexpr Result kStubLibrary = 34;
constexpr Result kNoDevice = 100;

// The version comes first, since an old driver lacks some of the functions.
Driver Open() {
  const SharedLibrary library = SharedLibrary::Open({"libcuda.so.1"}, "NVIDIA's driver");
  int version = 0;
  const Result versioned = library.Get<Result(int*)>("cuDriverGetVersion")(&version);
  if (versioned == 0 && version < kOldestDriver) {
    Unsupported("NVIDIA's driver is for CUDA {}.{}, and Ingot needs one for {}.{} or later", version / 1000,
                version % 1000 / 10, kOldestDriver / 1000, kOldestDriver % 1000 / 10);
  }
  Driver driver{library, version};
  const Result started = driver.Init(0);
  int count = 0;
  if (started != kNoDevice && started != kStubLibrary) {
    driver.Check(started, "starting");
    driver.Check(driver.DeviceGetCount(&count), "counting devices");
  }
  if (count == 0)
    throw Error(StatusCode::kNotFound, "NVIDIA's driver finds no device; see nvidia-smi and CUDA_VISIBLE_DEVICES");
  return driver;
}

}  // namespace

const Driver& Driver::Get() {
  static const Driver driver = Open();
  return driver;
}

void Driver::Check(Result result, const char* doing) const {
  if (result == 0) return;
  const char* text = nullptr;
  if (GetErrorString(result, &text) != 0 || text == nullptr) text = "unknown error";
  throw Error(result == kOutOfMemory ? StatusCode::kResourceExhausted : StatusCode::kInternal,
              fmt::format("CUDA failed while {}: {} (error {})", doing, text, result));
}

}  // namespace ingot::cuda
