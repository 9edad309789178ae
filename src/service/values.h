// Arrays that a server holds for a client.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "ingot/shape.h"
#include "runtime/allocation.h"
#include "service/quota.h"

namespace ingot::service {

struct Value {
  // Takes its share of `memory`, but has no arrays yet.
  Value(Shape of, const std::shared_ptr<Quota>& memory, std::string_view what);
  void Allocate(const runtime::Memory& memory);

  Shape shape;
  Share share;
  std::vector<runtime::Allocation> arrays;  // depth first
};
using ValuePtr = std::shared_ptr<const Value>;

// Goes through the bytes of a value's arrays, a piece at a time.
class Cursor {
 public:
  explicit Cursor(const Value& value);

  int64 left() const { return left_; }
  // Throws if there is not room for all of it.
  void Write(std::string_view piece);
  void Read(int64 bytes, std::string& piece);

 private:
  template <class Copy>
  void Advance(int64 bytes, const Copy& copy);

  const Value& value_;
  int64 left_;
  size_t array_ = 0;
  int64 offset_ = 0;
};

// First in, first out, and safe to share between threads.
class Queue {
 public:
  void Push(ValuePtr item);
  // For an item that could not be delivered.
  void PutBack(ValuePtr item);
  ValuePtr Pop(const CancelFlag& cancel);

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<ValuePtr> items_;
};

// Throws unless the text is one shape.
Shape ParseShape(const std::string& text);

}  // namespace ingot::service
