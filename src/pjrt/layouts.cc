// The extension through which JAX asks for layouts. All are row-major.
#include "base/limits.h"
#include "pjrt/array.h"

namespace ingot::pjrt {
namespace {

// In XLA's notation, such as "{1,0}".
using LayoutText = const std::string;

// clang-format off
struct DestroyLayout : Call<0> { LayoutText* layout; };
struct SerializeLayout : Call<1> { LayoutText* layout; Text text; void* holder; void (*deleter)(void*); };
struct DefaultLayout : Call<2> { Client* client; int type; List<int64> dims; LayoutText* layout; };
struct BufferLayout : Call<3> { DeviceArray* buffer; LayoutText* layout; };
// clang-format on

struct LayoutCalls {
  Extension head;
  std::array<Failure* (*)(void*), BufferLayout::kSlot + 1> slots = {};
};

// One for each rank, which nobody frees.
LayoutText* RowMajor(size_t rank) {
  static const auto& all = *[] {
    auto* texts = new std::vector<std::string>{"{}"};
    for (std::string order = "0"; texts->size() <= kMaxRank; order.insert(0, fmt::format("{},", texts->size() - 1)))
      texts->push_back("{" + order + "}");
    return texts;
  }();
  if (rank >= all.size()) TooLarge("the rank {} is above the limit of {}", rank, kMaxRank);
  return &all[rank];
}

}  // namespace

const Extension* LayoutsExtension(const Extension* next) {
  static LayoutCalls calls{{sizeof calls, Extension::Type::kLayouts, next}};
  Define<DestroyLayout>(calls.slots, [](auto&) {});
  Define<SerializeLayout>(calls.slots, [](auto& call) {
    call.text = TextOf(*call.layout);
    call.holder = nullptr;
    call.deleter = [](void*) {};
  });
  Define<DefaultLayout>(calls.slots, [](auto& call) { call.layout = RowMajor(call.dims.size); });
  Define<BufferLayout>(calls.slots, [](auto& call) { call.layout = RowMajor(call.buffer->shape.rank()); });
  return &calls.head;
}

}  // namespace ingot::pjrt
