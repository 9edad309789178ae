// Running reductions, in an order that depends only on the shapes.
#include <bit>
#include <numeric>

#include "backends/gpu/lines.h"
#include "backends/gpu/runs.h"
#include "backends/gpu/schedules.h"
#include "ir/combiner.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

// A scan by a plain op, whose lines are cut into tiles of a run for each lane.
class TileScanner {
 public:
  TileScanner(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupLines& sharing)
      : group_(group),
        b_(group.builder()),
        stage_(stage),
        node_(*stage.members[0]),
        sharing_(sharing),
        lines_(group, stage, box, sharing),
        op_(ir::ReorderableOp(*node_.regions[0]).value()) {}

  const Lines& lines() const { return lines_; }
  int64 tiles() const { return CeilDiv(lines_.length(), sharing_.lanes * sharing_.run); }
  Value Identity() const { return kernel::ConstantElement(b_, ir::IdentityOf(op_, node_.type())); }
  Value Initial() const { return group_.NewEvaluator(stage_).At({node_.operands[1], {}}); }
  Value Combine(Value a, Value b) const { return kernel::LowerBinary(op_, node_.type(), a, b); }
  Group::Scanned Across(Value value) const {
    return group_.Scan(value, lines_.lanes(), Identity(), [&](Value a, Value b) { return Combine(a, b); });
  }

  // `carry` is given the tile's total, and gives that of all before it.
  void Tile(const Index& line, const Index& tile, const std::function<Value(Value)>& carry) const {
    const Index first = (tile * lines_.lanes() + lines_.lane()) * sharing_.run;
    // Only a run that the line's end cuts needs a test for each element.
    const int64 unit = std::gcd<int64>(sharing_.run, lines_.length());
    std::vector<Variable> running;
    for (int i = 0; i < sharing_.run; ++i) running.push_back(b_.NewVariable(Identity()));
    const auto for_each_element = [&](const std::function<void(RunEvaluator&, const Indices&, const Variable&)>& body) {
      group_.IfBelow(line, lines_.count(), [&](const Index& known) {
        for (int64 at = 0; at < sharing_.run; at += unit) {
          group_.IfBelow((first + at) / unit, lines_.length() / unit, [&](const Index& number) {
            RunEvaluator evaluator(group_, stage_, static_cast<int>(unit));
            for (int64 i = 0; i < unit; ++i) body(evaluator, lines_.PointAt(known, number * unit + i), running[at + i]);
            evaluator.Flush();
          });
        }
      });
    };
    for_each_element([&](RunEvaluator& evaluator, const Indices& point, const Variable& own) {
      own.Set(evaluator.At({node_.operands[0], point}));
    });
    for (size_t i = 1; i < running.size(); ++i) running[i].Set(Combine(running[i - 1].Get(), running[i].Get()));
    const Group::Scanned scanned = Across(running.back().Get());
    const Value before = Combine(carry(scanned.total), scanned.before);
    for_each_element([&](RunEvaluator& evaluator, const Indices& point, const Variable& own) {
      evaluator.Put(stage_.writes[0].array, point, Combine(before, own.Get()));
    });
  }

 private:
  Group& group_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const ir::Node& node_;
  const schedule::GroupLines& sharing_;
  const Lines lines_;
  const ir::Op op_;
};

// Values that pass between running groups. Each word holds 32 bits of one, below a bit that says that they have come.
class Mailboxes {
 public:
  Mailboxes(MemRef words, Scalar scalar) : words_(std::move(words)), b_(words_.pointer.builder()), scalar_(scalar) {}
  static int64 WordsFor(Scalar scalar) { return CeilDiv(BytesOf(scalar), 4); }

  void Send(const Index& box, Value value) const {
    const Value bits = UConvert(IsFloat(scalar_) ? Bitcast(value, Integer()) : value, Scalar::kI64);
    for (int64 w = 0; w < WordsFor(scalar_); ++w)
      b_.Publish(AddressOf(box, w), (bits >> 32 * w & kValue) | (kValue + 1));
  }

  Value Receive(const Index& box) const {
    Value bits = b_.Int(0);
    for (int64 w = 0; w < WordsFor(scalar_); ++w) {
      const Variable word = b_.NewVariable(b_.Int(0));
      b_.Loop([&] {
        word.Set(b_.Poll(AddressOf(box, w), Scalar::kI64));
        b_.BreakIf(Ne(word.Get(), 0));
      });
      bits = bits | (word.Get() & kValue) << 32 * w;
    }
    return IsFloat(scalar_) ? Bitcast(UConvert(bits, Integer()), scalar_) : UConvert(bits, scalar_);
  }

 private:
  static constexpr int64 kValue = 0xFFFFFFFF;
  Scalar Integer() const { return scalar_ == Scalar::kF32 ? Scalar::kI32 : Scalar::kI64; }
  Value AddressOf(const Index& box, int64 word) const { return words_.AddressOf(box * WordsFor(scalar_) + word); }

  MemRef words_;
  kernel::Builder& b_;
  Scalar scalar_;
};

// Each lane scans a stretch of the line, and then adds the total of the stretches before it.
void ScanStretches(Group& group, const plan::Stage& stage, const Lines& lines, const Index& maybe_line) {
  kernel::Builder& b = group.builder();
  const ir::Value node = stage.members[0];
  const std::optional<ir::Op> op = ir::ReorderableOp(*node->regions[0]);
  const auto combine = [&](Value earlier, Value later) {
    return kernel::ApplyRegion(*node->regions[0], {earlier, later})[0];
  };
  const size_t count = node->operands.size() / 2;
  MemRef result = group.BufferOf(stage.writes[0].array);
  result.changes = true;
  const int64 stretch = CeilDiv(lines.length(), lines.lanes());
  const auto walk = [&](const std::function<void(const Indices&)>& body) {
    const Index first = lines.lane() * stretch;
    group.IfBelow(maybe_line, lines.count(), [&](const Index& line) {
      ForIndex(b, group.Emit(first), Min(group.Emit(first + stretch), lines.length()), lines.length(),
               [&](const Index& position) { body(lines.PointAt(line, position)); });
    });
  };
  const Value lane = group.Emit(lines.lane());
  std::vector<Variable> state;
  for (size_t i = 0; i < count; ++i) {
    const Value initial = group.NewEvaluator(stage).At({node->operands[count + i], {}});
    const Value start =
        op && lines.lanes() > 1 ? kernel::ConstantElement(b, ir::IdentityOf(*op, node->type())) : initial;
    state.push_back(b.NewVariable(Select(Eq(lane, 0), initial, start)));
  }
  walk([&](const Indices& point) {
    emit::StageEvaluator evaluator(group, stage);
    Accumulate(evaluator, *node, state, point);
    for (const plan::Access& write : stage.writes)
      evaluator.Put(write.array, point, state[write.array - group.plan().arrays.Of(node)].Get());
    evaluator.Flush();
  });
  if (lines.lanes() == 1) return;

  const MemRef totals = group.Shared(result.scalar, {group.size()});
  const auto total_before = [&](Value distance) {
    return totals.Read(lines.ThreadOf(AsIndex(Select(lane >= distance, lane - distance, lane), 0, lines.lanes() - 1)));
  };
  totals.Write(group.thread(), state[0].Get());
  b.Barrier();
  b.For(std::countr_zero(static_cast<uint64>(lines.lanes())), [&](Value round) {
    const Value distance = b.Int(1) << round;
    const Value own = total_before(b.Int(0));
    const Value next = Select(lane >= distance, combine(total_before(distance), own), own);
    b.Barrier();
    totals.Write(group.thread(), next);
    b.Barrier();
  });
  const Value carry = total_before(b.Int(1));
  b.If(lane > 0, [&] {
    walk([&](const Indices& point) {
      result.Write(result.OffsetOf(point), combine(carry, result.Read(result.OffsetOf(point))));
    });
  });
  b.Barrier();
}

}  // namespace

void EmitScan(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupLines& sharing) {
  if (!sharing.in_tiles) {
    const Lines lines(group, stage, box, sharing);
    return lines.ForEach([&](const Index& line) { ScanStretches(group, stage, lines, line); });
  }
  const TileScanner scanner(group, stage, box, sharing);
  scanner.lines().ForEach([&](const Index& line) {
    const Variable carried = group.builder().NewVariable(scanner.Initial());
    ForIndex(group.builder(), scanner.tiles(), [&](const Index& tile) {
      scanner.Tile(line, tile, [&](Value total) {
        const Value before = carried.Get();
        carried.Set(scanner.Combine(before, total));
        return before;
      });
    });
  });
}

// A row's tiles come in spans of as many as a group has threads. A tile adds up those before it in its span, and the
// total before the span, which the last tile of the span before has sent. Unlike looking back only as far as it must,
// that adds in the same order every time.
void EmitChainedScan(Launcher& launcher, const plan::Stage& stage, const schedule::GroupLines& sharing) {
  const Box box = Box::Whole(stage.domain);
  const int64 length = stage.domain[stage.reduced[0]];
  const int64 rows = stage.points() / length;
  const int64 tiles = CeilDiv(length, sharing.lanes * sharing.run);
  const int64 span = sharing.lanes;
  const Scalar scalar = kernel::ScalarOf(stage.members[0]->type());
  // A row has a box for each tile, and then for each span. The last word counts the groups that have started.
  const int64 boxes = tiles + CeilDiv(tiles, span) + 1;
  const Workspace words = launcher.Reserve(Scalar::kI64, rows * boxes * Mailboxes::WordsFor(scalar) + 1);
  launcher.Run([&](Group& group) {
    group.ForEachItem(words.count, [&](const Index& word) { group.Open(words).Write(word, group.builder().Int(0)); });
  });
  launcher.Run([&](Group& group) {
    kernel::Builder& b = group.builder();
    const TileScanner scanner(group, stage, box, sharing);
    const Mailboxes mail(group.Open(words), scalar);
    group.ForEachBatch(rows * tiles, [&](const Index&) {
      // Tiles go to groups as they start, so none waits for a group that has yet to.
      const MemRef ticket = group.Shared(Scalar::kI64, {1});
      const Value thread = group.Emit(group.thread());
      b.If(Eq(thread, 0), [&] { ticket.Write(0, b.FetchAdd(group.Open(words).AddressOf(words.count - 1), b.Int(1))); });
      b.Barrier();
      const Index number = AsIndex(ticket.Read(0), 0, rows * tiles - 1);
      const Index tile = number % tiles;
      const Index first_box = number / tiles * boxes;
      const Value place = group.Emit(tile % span);
      scanner.Tile(number / tiles, tile, [&](Value total) {
        b.If(Eq(thread, 0), [&] { mail.Send(first_box + tile, total); });
        const Value takes_span = Eq(thread, span - 1);
        const Variable own = b.NewVariable(Select(takes_span, scanner.Initial(), scanner.Identity()));
        b.If((thread < place) | (takes_span & (group.Emit(tile) >= span)), [&] {
          const Value which =
              Select(takes_span, group.Emit(tile / span + tiles), group.Emit(tile / span * span) + thread);
          own.Set(mail.Receive(first_box + AsIndex(which, 0, boxes - 1)));
        });
        const Value before = scanner.Across(own.Get()).total;
        b.If(takes_span & Eq(place, span - 1),
             [&] { mail.Send(first_box + tile / span + (tiles + 1), scanner.Combine(before, total)); });
        return before;
      });
    });
  });
}

}  // namespace ingot::gpu
