// Handlers for test_platform.py, written against jaxlib's own header.
#if __has_include("xla/ffi/api/ffi.h")
#include <memory>
#include <thread>

#include "xla/ffi/api/ffi.h"

namespace {

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;
using Result = ffi::ResultBuffer<ffi::F32>;

// Each element gets its place in memory, scaled.
ffi::Error Number(float scale, ffi::Span<const int32_t> terms, std::string_view word, ffi::Dictionary more, Floats x,
                  Result y) {
  if (word != "fine") return ffi::Error::InvalidArgument("the word is not fine");
  auto base = static_cast<float>(*more.get<int64_t>("base") + (*more.get<bool>("flag") ? 1 : 0));
  for (const int32_t term : terms) base += static_cast<float>(term);
  for (size_t i = 0; i < x.element_count(); ++i)
    y->typed_data()[i] = x.typed_data()[i] + scale * static_cast<float>(i) + base;
  return ffi::Error::Success();
}

// In place, and on another thread.
ffi::Future Increment(Floats x, Result y) {
  ffi::Promise promise;
  ffi::Future future(promise);
  std::thread([promise, same = x.typed_data() == y->typed_data(), data = y->typed_data()]() mutable {
    data[0] += same ? 1 : 100;
    promise.SetAvailable();
  }).detach();
  return future;
}

struct Counter {
  static inline ffi::TypeId id = {};
  static inline int ended = 0;
  explicit Counter(float first) : value(first) {}
  ~Counter() { ++ended; }
  float value;
};

ffi::ErrorOr<std::unique_ptr<Counter>> Start(float first) { return std::make_unique<Counter>(first); }

ffi::Error Count(Counter* counter, float /*first*/, Result y) {
  y->typed_data()[0] = counter->value++;
  return ffi::Error::Success();
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(number, Number,
                              ffi::Ffi::Bind()
                                  .Attr<float>("scale")
                                  .Attr<ffi::Span<const int32_t>>("terms")
                                  .Attr<std::string_view>("word")
                                  .Attr<ffi::Dictionary>("more")
                                  .Arg<Floats>()
                                  .Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(increment, Increment, ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(start, Start, ffi::Ffi::BindInstantiate().Attr<float>("first"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(count, Count,
                              ffi::Ffi::Bind().Ctx<ffi::State<Counter>>().Attr<float>("first").Ret<Floats>());

extern "C" {
XLA_FFI_TypeId* counter_id = &Counter::id;
XLA_FFI_TypeInfo counter_info = ffi::MakeTypeInfo<Counter>();
int* ended_counters = &Counter::ended;
}
#endif
