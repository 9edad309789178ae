// How a factorization uses vectors and threads.
#include <bit>
#include <cmath>

#include "ir/matrix_ops.h"
#include "schedule/setting.h"

namespace ingot::schedule {
namespace {

using ir::Op;

// Of one real matrix.
struct Effort {
  double blockable = 0;  // multiply-adds that products can do
  double by_rows = 0;    // those that need a pass over the matrix for each step
  double scalar = 0;     // cycles of work that has no vectors along a row, mostly chains of roots and quotients
  double steps = 0;      // that each start short loops and sum the lanes of a few vectors
  // Where LAPACK has a better algorithm: the order at which it draws level, and the share of the time that it tends to.
  // Measured with OpenBLAS 0.3 on two cores of Zen 4.
  double lapack_order = 0;
  double lapack_share = 1;
};

// The iterations' figures are those of random matrices, which take about two sweeps for each value.
Effort EffortOf(Op op, const ir::MatrixSignature& s, bool has_vectors) {
  const auto m = static_cast<double>(s.rows);
  const auto n = static_cast<double>(s.columns);
  const double k = std::min(m, n);
  const double others =
      static_cast<double>(ElementCount(s.operands.back())) / static_cast<double>(Product(s.batch)) / m;
  const double elimination = m * n * k - (m + n) * k * k / 2 + k * k * k / 3;
  const double cube = k * k * k;
  switch (op) {
    case Op::kCholesky: return {cube / 6, 0, 35 * n, n};
    case Op::kTriangularSolve: return {n * n * others / 2, 0, 10 * n, n / 4};
    case Op::kTridiagonalSolve: return {0, 4 * m * n, 50 * m};
    case Op::kLu: return {elimination, 0, 20 * k + k * n, 2 * k};
    case Op::kQr: return {2 * elimination, 0, 70 * k, 3 * k + k * n / 8};
    case Op::kHouseholderProduct: return {2 * m * k * (s.operands.size() == 3 ? others : n / 2), 0, 10 * k, k / 2};
    case Op::kTridiagonal: return {0, cube, 80 * n, 4 * n};
    case Op::kHessenberg: return {0, 2 * cube, 70 * n + 2 * n * n, 4 * n + n * n / 4};
    case Op::kEigh:
      return has_vectors ? Effort{cube, 4.4 * cube, 50 * n * n, 8 * n, 440, 0.35}
                         : Effort{0, cube, 50 * n * n, 8 * n, 700, 0.6};
    case Op::kSvd:
      if (!has_vectors) return {2 * elimination, 2 * cube, 100 * k * k, 12 * k + k * k / 8};
      return {2 * (elimination + cube + m * n * k), 8.4 * cube, 100 * k * k, 12 * k + k * k / 8, 600, 0.75};
    default:
      if (!has_vectors) return {0, 4 * cube, 150 * n * n + 1.5 * cube, 8 * n + n * n / 2, 550, 0.3};
      return {4 * cube, 10 * cube, 150 * n * n + 3.5 * cube, 8 * n + n * n / 2, 430, 0.25};
  }
}

class FactoringChooser {
 public:
  explicit FactoringChooser(const Setting& setting)
      : node_(*setting.stage.members[0]),
        signature_(ir::SignatureOf(node_)),
        reference_(setting.reference),
        batch_(Product(signature_.batch)),
        full_width_(reference_.vector_bytes / static_cast<int>(ByteWidth(node_.operands[0]->type()))),
        is_complex_(IsComplex(signature_.operands[0].element_type())) {
    const int first = setting.graph.arrays.Of(&node_);
    const int values = node_.op == Op::kEig ? 2 : node_.op == Op::kSchur ? 0 : 1;
    effort_ = EffortOf(node_.op, signature_, setting.stage.writes.back().array >= first + values);
    for (const Shape& shape : Joined(signature_.operands, signature_.results))
      elements_ +=
          static_cast<double>(CeilDiv(ElementCount(shape), batch_) * (IsComplex(shape.element_type()) ? 2 : 1));
  }

  // A thread waits for memory at every element, and a group at every step.
  StageSchedule ForGpu() const {
    const target::Hardware& h = reference_.hardware;
    const double work = (effort_.blockable + effort_.by_rows) * parts() + elements_;
    const auto rounds = [&](int64 threads) {
      return static_cast<double>(CeilDiv(batch_ * threads, h.cores * target::kThreadsPerCore / 2));
    };
    const double wait = target::kMemoryLatency / 16;
    Decision method{"method"};
    method.Offer({"a thread for each matrix", {}, rounds(1) * (work * wait + effort_.scalar * 4)});
    const auto busy = static_cast<double>(std::min<int64>(signature_.columns, reference_.group_size));
    const bool is_group = reference_.has_free_barriers &&
                          method.Offer({"a group",
                                        {},
                                        rounds(reference_.group_size) * (work * wait / busy + effort_.scalar * 8 +
                                                                         effort_.steps * target::kMemoryLatency)});
    return {Factoring{.is_group = is_group, .defers_rotations = is_group},
            {is_group ? batch_ : CeilDiv(batch_, reference_.group_size)},
            method.candidates[0].cycles * static_cast<double>(h.cores),
            {method}};
  }

  Divider ForCpu(const target::Target& target) const {
    Decision method{"method"};
    Factoring form = ByRows();
    double cycles = CyclesByRows(form);
    method.Offer({"by rows", {}, cycles * static_cast<double>(batch_)});
    if (batch_ > 1 &&
        method.Offer({"in lanes", {}, CyclesInLanes() * static_cast<double>(CeilDiv(batch_, full_width_))})) {
      form = {.lanes = full_width_};
      cycles = CyclesInLanes();
    }
    const double nearness = effort_.lapack_order / static_cast<double>(std::min(signature_.rows, signature_.columns));
    const double by_lapack = cycles * (effort_.lapack_share + (1 - effort_.lapack_share) * nearness);
    if (target.may_open_lapack && nearness > 0 && form.is_blocked &&
        method.Offer({"by LAPACK", {}, by_lapack * static_cast<double>(batch_)})) {
      form.tries_lapack = true;
      cycles = by_lapack;
    }
    const int64 items = CeilDiv(batch_, form.lanes);
    const double fork = target.hardware.fork_seconds * target.hardware.gigahertz * 1e9;
    const double serial = std::min(cycles, effort_.scalar + effort_.steps * kStepCycles + 4 * fork);
    return [=](int64 threads) {
      const auto total = static_cast<double>(items) * cycles;
      StageSchedule across{form, Divided(items, total, threads), total, {method}};
      const double within = static_cast<double>(items) * (serial + (cycles - serial) / static_cast<double>(threads));
      if (threads == 1 || !form.is_blocked ||
          (!form.tries_lapack && within >= static_cast<double>(CeilDiv(items, threads)) * cycles))
        return across;
      Factoring shared = form;
      shared.threads = threads;
      shared.cycles_per_thread = std::max<int64>(static_cast<int64>(2 * fork), 1);
      return StageSchedule{shared, {threads, threads}, within * static_cast<double>(threads), {method}};
    };
  }

 private:
  static constexpr double kStepCycles = 60;
  static constexpr double kPassCycles = 1.5;  // for a vector that is loaded, multiplied and stored

  double parts() const { return is_complex_ ? 4 : 1; }

  Factoring ByRows() const {
    constexpr int64 kLeaf = 16;
    constexpr int64 kSolvedWidth = 8;
    const bool solves = node_.op == Op::kTriangularSolve;
    const int64 sides = solves ? ElementCount(signature_.operands[1]) / batch_ / signature_.rows : signature_.columns;
    const int64 shorter = solves ? signature_.rows : std::min(signature_.rows, signature_.columns);
    Factoring form{
        .width = full_width_, .leaf = kLeaf, .tile_rows = reference_.vector_registers / 4, .tile_vectors = 3};
    if (solves && 4 * sides <= std::max<int64>(full_width_, kSolvedWidth) && shorter >= kSolvedWidth) {
      form.width = kSolvedWidth;
      form.solves_vectors = true;
      return form;
    }
    // Padding a narrow matrix to whole vectors would multiply its memory.
    const bool is_band = node_.op == Op::kTridiagonalSolve;
    const int64 narrowest = solves || is_band ? sides : std::max<int64>(shorter, 4);
    form.width = static_cast<int>(std::min<uint64>(full_width_, std::bit_ceil(static_cast<uint64>(narrowest))));
    form.is_blocked = shorter > (solves ? kLeaf : 2 * kLeaf) && !is_band;
    // A block of reflectors passes over the rest of the matrix twice, so the larger that is, the more it holds.
    const bool reflects = !solves && node_.op != Op::kLu && node_.op != Op::kCholesky;
    while (reflects && form.leaf < 4 * kLeaf && 12 * form.leaf <= shorter) form.leaf *= 2;
    const int64 longest = solves || is_band ? sides : std::max(signature_.rows, signature_.columns);
    for (const int unroll : {2, 4}) {
      if (longest >= int64{unroll} * form.width && (unroll == 2 || !is_complex_)) form.unroll = unroll;
    }
    const int64 bytes = shorter * shorter * ByteWidth(node_.operands[0]->type());
    form.defers_rotations = 2 * bytes > reference_.hardware.l1_bytes;
    return form;
  }

  double CyclesByRows(const Factoring& form) const {
    const double products = form.is_blocked ? 1.25 / reference_.hardware.multiplies_per_cycle : kPassCycles;
    const double vectors = (effort_.blockable * products + effort_.by_rows * kPassCycles / 2) * parts() + elements_;
    // Rows shrink as the work goes on, and their last vector is half empty.
    const double row = static_cast<double>(signature_.columns) / 2;
    const double short_rows = form.solves_vectors ? 1 : 1 + 2 * form.width / row;
    return vectors / form.width * short_rows + effort_.scalar + effort_.steps * kStepCycles + 2 * kStepCycles;
  }

  // Each multiply-add has a load and a store of its own, and each lane may swap other rows.
  double CyclesInLanes() const {
    constexpr double kElementCycles = 3.5;
    const double swaps = node_.op == Op::kLu ? 2 : 1;
    const double work = (effort_.blockable * swaps + effort_.by_rows) * parts() * kElementCycles + 1.5 * effort_.scalar;
    // A band's work is one pass, wherever it is held.
    const double load = 2 * elements_ * reference_.vector_bytes / static_cast<double>(reference_.hardware.l2_bytes);
    return work * (node_.op == Op::kTridiagonalSolve ? 1 : std::max(load, 1.0)) +
           elements_ * (4 + target::kTransposeCycles * full_width_);
  }

  const ir::Node& node_;
  const ir::MatrixSignature signature_;
  const target::Target& reference_;
  const int64 batch_;
  const int full_width_;
  const bool is_complex_;
  Effort effort_;
  double elements_ = 0;  // of the operands and results
};

}  // namespace

Divider ChooseFactoring(const Setting& setting) {
  const FactoringChooser chooser(setting);
  if (setting.target.has_vectors()) return chooser.ForCpu(setting.target);
  return [schedule = chooser.ForGpu()](int64) { return schedule; };
}

}  // namespace ingot::schedule
