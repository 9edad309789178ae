#include "client/windows.h"

#include "client/state.h"
#include "ir/infer/infer.h"

namespace ingot {

ir::Window internal::MakeWindow(ArraySlice<int64> input, ArraySlice<int64> sizes, ArraySlice<int64> strides,
                                const AnyPadding& padding) {
  const auto* amounts = std::get_if<1>(&padding);
  ir::ExpectLength(sizes.size(), std::ssize(input), "window dimensions");
  ir::ExpectLength(strides.size(), std::ssize(input), "window strides");
  if (amounts != nullptr) ir::ExpectLength(amounts->size(), std::ssize(input), "padding pairs");
  ir::Window window;
  for (size_t i = 0; i < input.size(); ++i) {
    if (sizes[i] < 1 || strides[i] < 1)
      Fail("the window {} and its strides {} must be positive", ListToString(sizes), ListToString(strides));
    ir::WindowDimension dimension{sizes[i], strides[i]};
    if (amounts != nullptr) {
      std::tie(dimension.pad_low, dimension.pad_high) = (*amounts)[i];
    } else if (std::get<Padding>(padding) == Padding::kSame) {
      const int64 last_start = ir::CheckedMul(CeilDiv(input[i], strides[i]) - 1, strides[i]);
      const int64 total = std::max<int64>(ir::CheckedAdd(last_start, sizes[i]) - input[i], 0);
      dimension.pad_low = total / 2;
      dimension.pad_high = total - total / 2;
    }
    window.push_back(dimension);
  }
  return window;
}

std::vector<std::pair<int64, int64>> MakePadding(ArraySlice<int64> input_dimensions,
                                                 ArraySlice<int64> window_dimensions, ArraySlice<int64> window_strides,
                                                 Padding padding) {
  const StatusOr<ir::Window> window =
      internal::Try([&] { return internal::MakeWindow(input_dimensions, window_dimensions, window_strides, padding); });
  if (!window.ok()) internal::Die("MakePadding: " + window.status().message());
  std::vector<std::pair<int64, int64>> amounts;
  for (const ir::WindowDimension& dimension : window.ValueOrDie())
    amounts.emplace_back(dimension.pad_low, dimension.pad_high);
  return amounts;
}

}  // namespace ingot
