#include "backends/gpu/group.h"

#include "backends/emit/steps.h"
#include "base/error.h"

namespace ingot::gpu {
namespace {

constexpr int64 kMaxGroups = (int64{1} << 31) - 1;

}  // namespace

MemRef Group::Open(const Workspace& workspace) const {
  const Value start =
      builder().Offset(builder().Argument(static_cast<int>(pointers_.size())), builder().Int(workspace.offset), 1);
  return {start, workspace.scalar, {workspace.count}, {}, true};
}

MemRef Group::Shared(Scalar scalar, const Dims& dims) {
  // A large array starts in the first bank, as the layouts of tiles assume.
  const int64 bytes = Product(dims) * BytesOf(scalar);
  const int64 offset = RoundUp(shared_top_, bytes >= 1024 ? 128 : 16);
  shared_top_ = offset + bytes;
  return {builder().Shared(offset, bytes), scalar, dims, {}, true};
}

Value Group::Exchange(Value value, int64 distance) {
  kernel::Builder& b = builder();
  if (target().has_warps) return b.Exchange(value, kernel::LaneMode::kXor, b.Int(Scalar::kI32, distance));
  const int64 top = shared_top_;
  const MemRef all = Shared(value.scalar(), {size()});
  all.Write(thread(), value);
  b.Barrier();
  const Value other = all.Read(AsIndex(Emit(thread()) ^ distance, 0, size() - 1));
  b.Barrier();
  ReleaseShared(top);
  return other;
}

Group::Scanned Group::Scan(Value value, int64 lanes, Value identity,
                           const std::function<Value(Value, Value)>& combine) {
  using kernel::LaneMode;
  kernel::Builder& b = builder();
  const int64 width = std::min<int64>(lanes, target::kWarpSize);
  const Value lane = Emit(thread() % width);
  const auto below = [&](int64 distance) { return b.Exchange(value, LaneMode::kUp, b.Int(Scalar::kI32, distance)); };
  for (int64 distance = 1; distance < width; distance *= 2)
    value = Select(lane >= distance, combine(below(distance), value), value);
  const Value last = Convert(Emit(thread() % target::kWarpSize / width * width + (width - 1)), Scalar::kI32);
  Scanned own{Select(lane >= 1, below(1), identity), b.Exchange(value, LaneMode::kIndex, last)};
  if (lanes == width) return own;

  const int64 top = shared_top_;
  const MemRef totals = Shared(value.scalar(), {size() / width});
  const int64 warps = lanes / width;
  const Index warp = thread() / width;
  b.If(Eq(lane, 0), [&] { totals.Write(warp, own.total); });
  b.Barrier();
  Scanned others{identity, identity};
  for (int64 w = 0; w < warps; ++w) {
    others.before = Select(Eq(Emit(warp % warps), w), others.total, others.before);
    others.total = combine(others.total, totals.Read(warp / warps * warps + w));
  }
  b.Barrier();
  ReleaseShared(top);
  return {combine(others.before, own.before), others.total};
}

void Group::ForEachBatch(int64 count, const IndexBody& body) {
  if (is_in_batch()) {
    return ForIndex(builder(), count, [&](const Index& batch) {
      const int64 barriers = builder().barriers();
      body(batch);
      // The next batch will use the same shared memory.
      if (count > 1 && builder().barriers() > barriers) builder().Barrier();
    });
  }
  if (count > kMaxGroups)
    TooLarge("a kernel needs {} groups of threads, and a launch has at most {}", count, kMaxGroups);
  groups_ = count;
  if (count > 0) body(count == 1 ? Index(0) : AsIndex(builder().GroupNumber(), 0, count - 1));
}

void Group::ForEachItem(int64 count, const IndexBody& body) {
  ForEachBatch(CeilDiv(count, size()), [&](const Index& batch) { IfBelow(batch * size() + thread(), count, body); });
}

void Group::IfBelow(const Index& index, int64 limit, const IndexBody& body) const {
  if (index.max() < limit) return body(index);
  const Value value = Emit(index);
  builder().If(value < limit, [&] { body(limit == 1 ? Index(0) : AsIndex(value, 0, limit - 1)); });
}

Index Group::Clamped(const Index& index, int64 limit) const {
  if (index.max() < limit) return index;
  const Value value = Emit(index);
  const bool is_short = index.max() <= std::numeric_limits<int32>::max();
  return limit == 1 ? Index(0) : AsIndex(Min(is_short ? Convert(value, Scalar::kI32) : value, limit - 1), 0, limit - 1);
}

Workspace Launcher::Reserve(Scalar scalar, int64 count) {
  const Workspace workspace{scalar, count, workspace_bytes_};
  workspace_bytes_ += RoundUp(count * BytesOf(scalar), 64);
  return workspace;
}

Launcher::Launch Launcher::Define(int numbers, const std::function<void(Group&)>& body, int64 threads) {
  const int64 arrays = std::ssize(kernel_.arrays);
  const ir::Node& anchor = *kernel_.stages[0].anchor();
  if (arrays > target_.max_arrays) {
    Unsupported("{}: {} needs {} arrays in one kernel, and this device takes {}", anchor.location.ToString(),
                ir::InfoOf(anchor.op).name, arrays, target_.max_arrays);
  }
  std::vector<Scalar> parameters(arrays + 1, Scalar::kPointer);
  parameters.resize(parameters.size() + numbers, Scalar::kI64);
  target::Target target = target_;
  if (threads > 0) target.group_size = static_cast<int>(threads);
  kernel::Builder builder(target, std::move(parameters));
  std::vector<Value> pointers(arrays);
  for (int i = 0; i < arrays; ++i) pointers[i] = builder.Argument(i);
  Group group(builder, plan_, std::move(pointers));
  BindArrays(group, kernel_, group.pointers());
  body(group);
  kernel::Function function = builder.Finish();
  if (function.shared_bytes > target_.most_shared_bytes) {
    TooLarge("{}: {} needs {} bytes of a group's shared memory, and this device has {}", anchor.location.ToString(),
             ir::InfoOf(anchor.op).name, function.shared_bytes, target_.most_shared_bytes);
  }
  return {add_(std::move(function)), group.groups(), {}};
}

void Launcher::Add(Launch launch, Dims numbers) {
  launch.numbers = std::move(numbers);
  if (launch.groups > 0) launches_.push_back(std::move(launch));
}

}  // namespace ingot::gpu
