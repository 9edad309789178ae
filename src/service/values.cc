#include "service/values.h"

#include "formats/array_text.h"

namespace ingot::service {
namespace {

// What keeping a shape's parts costs besides their elements, so that empty values cannot fill the memory.
int64 Overhead(const Shape& shape) {
  constexpr int64 kBytesPerPart = 384;
  constexpr int64 kBytesPerDimension = 24;
  int64 bytes = kBytesPerPart + (shape.is_tuple() ? 0 : kBytesPerDimension * shape.rank());
  for (const Shape& element : shape.tuple_shapes()) bytes += Overhead(element);
  return bytes;
}

}  // namespace

Value::Value(Shape of, const std::shared_ptr<Quota>& memory, std::string_view what)
    : shape(std::move(of)), share(memory, ByteSize(shape), what) {
  share.Grow(Overhead(shape), what);
}

void Value::Allocate(const runtime::Memory& memory) {
  for (const Shape& array : Leaves(shape)) arrays.emplace_back(ByteSize(array), "an array", memory);
}

Cursor::Cursor(const Value& value) : value_(value), left_(ByteSize(value.shape)) {}

template <class Copy>
void Cursor::Advance(int64 bytes, const Copy& copy) {
  left_ -= bytes;
  for (int64 done = 0; done < bytes;) {
    const runtime::Allocation& array = value_.arrays[array_];
    const int64 count = std::min(bytes - done, array.size() - offset_);
    if (count > 0) copy(array, done, count);
    done += count;
    offset_ += count;
    if (offset_ < array.size()) continue;
    ++array_;
    offset_ = 0;
  }
}

void Cursor::Write(std::string_view piece) {
  if (std::ssize(piece) > left_)
    Fail("the upload has more than the {} bytes of {}", ByteSize(value_.shape), ToString(value_.shape));
  Advance(std::ssize(piece), [&](const runtime::Allocation& array, int64 at, int64 count) {
    array.memory().Write(array.data(), offset_, piece.data() + at, count);
  });
}

void Cursor::Read(int64 bytes, std::string& piece) {
  piece.resize(std::min(bytes, left_));
  Advance(std::ssize(piece), [&](const runtime::Allocation& array, int64 at, int64 count) {
    array.memory().Read(array.data(), offset_, piece.data() + at, count);
  });
}

void Queue::Push(ValuePtr item) {
  const std::lock_guard lock(mutex_);
  items_.push_back(std::move(item));
  filled_.notify_all();
}

void Queue::PutBack(ValuePtr item) {
  const std::lock_guard lock(mutex_);
  items_.push_front(std::move(item));
  filled_.notify_all();
}

ValuePtr Queue::Pop(const CancelFlag& cancel) {
  std::unique_lock lock(mutex_);
  while (cancel == 0 && items_.empty()) filled_.wait_for(lock, std::chrono::milliseconds(kPatienceMilliseconds));
  ThrowIfCancelled(cancel);
  ValuePtr item = std::move(items_.front());
  items_.pop_front();
  return item;
}

Shape ParseShape(const std::string& text) {
  formats::Scanner in(text, "the shape");
  Shape shape = formats::ParseHloShape(in);
  if (!in.AtEnd()) in.Expected("the end of the shape");
  ValidateShape(shape);
  return shape;
}

}  // namespace ingot::service
