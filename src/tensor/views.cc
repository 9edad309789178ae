#include "tensor/views.h"

#include <cstring>

#include "base/error.h"

namespace ingot::tensor {
namespace {

// Calls `copy` with the offsets and the length, in bytes, of each run in the view and in a row-major array.
void ForEachRun(const ArrayView& view, const std::function<void(int64 strided, int64 dense, int64 bytes)>& copy) {
  const int64 width = ByteWidth(view.type);
  const auto [rows, columns] = view.sizes;
  if (rows * columns == 0) return;
  if (OrderOf(view) == StorageOrder::kRowMajor) return copy(0, 0, rows * columns * width);
  const int64 run = view.strides[1] == 1 ? columns : 1;
  for (int64 i = 0; i < rows; ++i) {
    for (int64 j = 0; j < columns; j += run)
      copy((i * view.strides[0] + j * view.strides[1]) * width, (i * columns + j) * width, run * width);
  }
}

}  // namespace

Shape ShapeOf(const ArrayView& view) { return ArrayShape(view.type, std::span(view.sizes).first(view.rank)); }

void ExpectFits(const Shape& array, const ArrayView& destination) {
  const Shape room = ShapeOf(destination);
  const bool is_line = array.rank() < 2 && (destination.sizes[0] == 1 || destination.sizes[1] == 1);
  const bool fits = destination.rank == 2 && !is_line
                        ? array == room
                        : array.element_type() == room.element_type() && ElementCount(array) == ElementCount(room);
  if (!fits) Fail("{} cannot be written to a destination of {}", ToString(array), ToString(room));
}

Literal Gathered(const ArrayView& view) {
  Literal array = AllocateLiteral(ShapeOf(view));
  ForEachRun(view, [&](int64 strided, int64 dense, int64 bytes) {
    std::memcpy(array.bytes().data() + dense, static_cast<const std::byte*>(view.data) + strided, bytes);
  });
  return array;
}

void Scatter(const Literal& array, const ArrayView& destination) {
  ForEachRun(destination, [&](int64 strided, int64 dense, int64 bytes) {
    std::memcpy(static_cast<std::byte*>(const_cast<void*>(destination.data)) + strided, array.bytes().data() + dense,
                bytes);
  });
}

}  // namespace ingot::tensor
