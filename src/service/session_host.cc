#include "service/session_host.h"

#include "formats/checks.h"
#include "formats/host_calls.h"

namespace ingot::service {
namespace {

constexpr size_t kMaxTraceBytes = 256 << 10;
constexpr std::string_view kTracesCut = "... (further traces were dropped)\n";

}  // namespace

void SessionHost::Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) {
  switch (site.kind) {
    case ir::HostCallKind::kInfeed: return Infeed(site.result_shape, results);
    case ir::HostCallKind::kOutfeed: return Outfeed(ir::PackedShape(site.operand_shapes), operands);
    case ir::HostCallKind::kTrace: return Trace(site.name, ir::PackedShape(site.operand_shapes), operands);
    case ir::HostCallKind::kCustomCall:
      if (formats::IsCheck(site)) return formats::RunCheck(site, operands);
      if (ir::DoesNothing(site)) return;
      return runtime::CallWithAlias(FindAllowedCall(settings_, site).target, site, operands, results[0]);
    default: return DefaultHost::Call(site, operands, results);
  }
}

void SessionHost::Infeed(const Shape& shape, void* const* results) {
  const ValuePtr item = session_.infeed().Pop(*cancel_flag());
  if (!ShapeUtil::Compatible(item->shape, shape))
    Fail("infeed: the queue's next item is {}, expected {}", ToString(item->shape), ToString(shape));
  const runtime::Allocation* array = item->arrays.data();
  for (const Shape& stored : Leaves(item->shape)) {
    if (stored == WithDefaultLayout(stored)) {
      array++->Read(*results++);
      continue;
    }
    Literal literal = AllocateLiteral(stored);
    array++->Read(literal.bytes().data());
    runtime::WriteArrays(literal, results++);
  }
}

void SessionHost::Outfeed(const Shape& shape, const void* const* operands) {
  const auto item = std::make_shared<Value>(shape, session_.memory(), "an item of the outfeed");
  item->Allocate(runtime::HostMemory());
  for (const runtime::Allocation& array : item->arrays) array.Write(*operands++);
  session_.outfeed().Push(item);
}

void SessionHost::Trace(const std::string& tag, const Shape& shape, const void* const* operands) {
  if (traces_.size() > kMaxTraceBytes) return;
  // The text of an empty array can be long too: it has braces for every row.
  const auto is_long = [](const Shape& array) {
    double entries = 1;
    for (const int64 size : array.dimensions()) entries *= static_cast<double>(std::max<int64>(size, 1));
    return entries > kMaxTraceBytes;
  };
  const bool is_printed = ByteSize(shape) <= int64{kMaxTraceBytes} && std::ranges::none_of(Leaves(shape), is_long);
  traces_ += fmt::format("{}: {}\n", tag,
                         is_printed ? runtime::ReadArrays(shape, operands).ToString() : ToString(shape) + " ...");
  if (traces_.size() > kMaxTraceBytes) traces_.replace(kMaxTraceBytes, std::string::npos, kTracesCut);
}

}  // namespace ingot::service
