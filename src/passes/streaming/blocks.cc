#include "passes/streaming/blocks.h"

#include <unordered_set>

#include "target/cost.h"

namespace ingot::passes::streaming {
namespace {

// A block is then a whole number of register tiles wide, and a few of them fit L1 and L2.
constexpr int64 kBlockRows = 64;
constexpr int64 kBlockColumns = 128;
// A task copies the columns' operands, which may take as long as a step. That is worth it for the first few tasks.
constexpr int64 kMinSteps = 4;
constexpr int64 kFewTasks = 16;
constexpr int64 kAmpleSteps = 32;
constexpr int64 kManyTasks = 256;
// Each part of the rows has accumulators of its own for the sums over them.
constexpr int64 kTasksWithPartialSums = 8;

// It is written beside its block and copied, and read again.
constexpr double kTransfersOfKept = 3;

// For each element of the matrix.
double CyclesOf(const Stream& stream, const Term& term, const target::Target& target) {
  const double lanes = static_cast<double>(target.vector_bytes) / ByteWidth(WorkingType(term.node->type()));
  if (term.node->op != ir::Op::kDot || term.kind == Term::Kind::kInput)
    return std::max(ir::InfoOf(term.node->op).cost, 1) / lanes / target.hardware.instructions_per_cycle;
  double length = 1;
  for (const int64 label : term.operand_labels[term.operand_labels[0].back() >= stream.matrix_rank ? 0 : 1])
    length *= label >= stream.matrix_rank ? static_cast<double>(stream.sizes[label]) : 1;
  return length / lanes / target.hardware.multiplies_per_cycle;
}

// For data that shares a cache with that many bytes in all.
double TransferCycles(double bytes, double footprint, const target::Target& target) {
  return Seconds(target.hardware, {0, {{{bytes, footprint}}}}) * target.hardware.gigahertz * 1e9;
}

double SizeOf(const Stream& stream, const Dims& labels) {
  double size = 1;
  for (const int64 label : labels) size *= static_cast<double>(stream.sizes[label]);
  return size;
}

bool IsMatrix(const Term& term) { return term.is_blocked() && term.Has(kRow) && term.kind != Term::Kind::kInput; }

// Of the operands and accumulators that one matrix has along its columns, which every block of rows goes through.
double ColumnBytes(const Stream& stream) {
  double bytes = 0;
  for (const Term& term : stream.terms) {
    if (term.Has(kColumn) && !term.Has(kRow) && (term.kind == Term::Kind::kInput || term.kind == Term::Kind::kSink))
      bytes += SizeOf(stream, stream.WithoutBatch(term.labels)) * ByteWidth(WorkingType(term.node->type()));
  }
  return bytes;
}

// With two kept terms.
double FootprintOf(const Stream& stream) {
  return ColumnBytes(stream) + 2.0 * sizeof(float) * kBlockRows * SizeOf(stream, {kColumn});
}

// For each element of the matrix, as is the next.
double StreamedCycles(const Stream& stream, const Blocks& blocks, const target::Target& target) {
  const double footprint = FootprintOf(stream);
  const double column_bytes = ColumnBytes(stream) / SizeOf(stream, {kColumn}) / kBlockRows;
  double cycles = TransferCycles(column_bytes, footprint, target);
  for (int64 pass = 0; pass < std::ssize(blocks.passes); ++pass) {
    for (const int64 t : blocks.passes[pass]) {
      const Term& term = stream.terms[t];
      const int64 kept_in = blocks.kept_in[t];
      if (kept_in >= 0)
        cycles += TransferCycles((kept_in == pass ? 2 : 1) * ByteWidth(term.node->type()), footprint, target);
      if (kept_in < 0 || kept_in == pass) cycles += CyclesOf(stream, term, target);
    }
  }
  double visited = 0;
  for (size_t b = 0; b < blocks.first_blocks.size(); ++b)
    visited += static_cast<double>((blocks.last_blocks[b] - blocks.first_blocks[b]) * blocks.rows * blocks.columns);
  const double copying = TransferCycles(2 * column_bytes / static_cast<double>(blocks.steps),
                                        static_cast<double>(target.hardware.l3_bytes), target);
  return cycles * visited / SizeOf(stream, {kColumn, kRow}) + copying;
}

// Each expensive term is computed once, and written and read.
double StoredCycles(const std::vector<Stream>& streams, const target::Target& target) {
  const Stream& first = streams[0];
  const auto l2 = static_cast<double>(target.hardware.l2_bytes);
  const auto sums_rows = [&](int64 t) { return first.terms[t].Has(kColumn); };
  // A pipeline takes a few rows at a time, or else one matrix of the batch.
  const double matrix_bytes = sizeof(float) * SizeOf(first, {kColumn, kRow});
  const bool by_rows = std::ranges::none_of(first.sinks, sums_rows) && 2 * ColumnBytes(first) <= l2;
  const bool stays_in_l2 = streams.size() == 1 && (by_rows || 4 * matrix_bytes <= l2);
  const double footprint = stays_in_l2 ? l2 : 2 * sizeof(float) * SizeOf(first, Sequence(first.matrix_rank));
  std::unordered_set<ir::Value> counted;
  double cycles = 0;
  for (const Stream& stream : streams) {
    for (const Term& term : stream.terms) {
      if ((!IsMatrix(term) && term.kind != Term::Kind::kSink) || !counted.insert(term.node).second) continue;
      const bool is_stored = term.kind == Term::Kind::kProduct || ir::InfoOf(term.node->op).cost > 2;
      const int transfers = is_stored ? 2 : term.kind == Term::Kind::kSink ? 1 : 0;
      cycles +=
          CyclesOf(stream, term, target) + TransferCycles(transfers * ByteWidth(term.node->type()), footprint, target);
    }
  }
  return cycles;
}

// What passes from one pass to another is stored if that costs less than computing it again.
void ChoosePasses(const Stream& stream, const target::Target& target, Blocks& blocks) {
  const double footprint = FootprintOf(stream);
  blocks.kept_in.assign(stream.terms.size(), -1);
  Dims first_pass(stream.terms.size(), -1);
  int64 count = 0;
  for (const int64 sink : stream.sinks) count = std::max(count, stream.terms[sink].pass + 1);
  for (int64 pass = 0; pass < count; ++pass) {
    std::vector<bool> is_needed(stream.terms.size());
    Dims& terms = blocks.passes.emplace_back();
    for (int64 t = std::ssize(stream.terms) - 1; t >= 0; --t) {
      const Term& term = stream.terms[t];
      if (term.kind == Term::Kind::kSink ? term.pass != pass : !is_needed[t] || !term.is_blocked()) continue;
      terms.insert(terms.begin(), t);
      if (first_pass[t] >= 0 && IsMatrix(term) &&
          CyclesOf(stream, term, target) >
              TransferCycles(kTransfersOfKept * ByteWidth(term.node->type()), footprint, target)) {
        blocks.kept_in[t] = first_pass[t];
        continue;
      }
      if (first_pass[t] < 0) first_pass[t] = pass;
      for (const int64 operand : term.operands) is_needed[operand] = true;
    }
  }
}

void ChooseMargins(const Stream& stream, Blocks& blocks) {
  blocks.margins = FindMargins(stream);
  int64 skipped = 0;
  for (int64 block = 0; block < blocks.steps * blocks.parts; ++block) {
    const int64 first_row = std::min(block * blocks.rows, stream.sizes[kRow] - 1);
    const int64 last_row = std::min(first_row + blocks.rows, stream.sizes[kRow]) - 1;
    int64 first = 0;
    int64 last = blocks.column_blocks;
    for (const Margin& margin : blocks.margins) {
      const int64 edge = margin.EdgeFor(first_row, last_row, stream.sizes[kColumn]);
      (margin.side == Side::kBefore ? first : last) =
          margin.side == Side::kBefore ? edge / blocks.columns : CeilDiv(edge, blocks.columns);
    }
    blocks.first_blocks.push_back(std::min(first, last));
    blocks.last_blocks.push_back(last);
    skipped += blocks.column_blocks - (last - blocks.first_blocks.back());
  }
  if (skipped == 0) blocks.margins.clear();
}

}  // namespace

Blocks ChooseBlocks(const Stream& stream, const target::Target& target) {
  const int64 rows = kBlockRows;
  const int64 column_blocks = CeilDiv(stream.sizes[kColumn], kBlockColumns);
  const int64 columns = CeilDiv(stream.sizes[kColumn], column_blocks);
  const int64 row_blocks = CeilDiv(stream.sizes[kRow], rows);

  const int64 batch = Product(std::span(stream.sizes).subspan(kRow + 1, stream.matrix_rank - kRow - 1));
  const bool sums_rows = std::ranges::any_of(stream.sinks, [&](int64 t) { return stream.terms[t].Has(kColumn); });
  const auto parts_for = [&](int64 tasks, int64 steps) {
    return std::clamp<int64>(row_blocks / steps, 1, CeilDiv(tasks, batch));
  };
  const int64 most = sums_rows ? parts_for(kTasksWithPartialSums, kMinSteps)
                               : std::max(parts_for(kFewTasks, kMinSteps), parts_for(kManyTasks, kAmpleSteps));
  // The steps that padding adds are wasted.
  int64 parts = most;
  for (int64 fewer = most; 2 * fewer >= most && fewer > 0; --fewer) {
    if (RoundUp(row_blocks, fewer) < RoundUp(row_blocks, parts)) parts = fewer;
  }
  Blocks blocks{rows, columns, CeilDiv(stream.sizes[kColumn], columns), parts, CeilDiv(row_blocks, parts)};
  ChoosePasses(stream, target, blocks);
  ChooseMargins(stream, blocks);
  return blocks;
}

bool IsWorthStreaming(const std::vector<Stream>& streams, const std::vector<Blocks>& blocks,
                      const target::Target& target) {
  // Whatever the time, memory is not to grow with the square of the inputs.
  constexpr double kMaxGrowth = 8;
  const Stream& first = streams[0];
  const double bytes = sizeof(float) * SizeOf(first, Sequence(first.matrix_rank));
  const double growth = sizeof(float) * SizeOf(first, {kColumn, kRow}) / ColumnBytes(first);
  if (growth > kMaxGrowth && bytes > static_cast<double>(target.hardware.l3_bytes) &&
      2 * ColumnBytes(first) > static_cast<double>(target.hardware.l2_bytes))
    return true;
  double cycles = 0;
  for (size_t i = 0; i < streams.size(); ++i) cycles += StreamedCycles(streams[i], blocks[i], target);
  return cycles < StoredCycles(streams, target);
}

}  // namespace ingot::passes::streaming
