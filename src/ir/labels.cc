#include "ir/labels.h"

#include <functional>

#include "ir/matrix_ops.h"
#include "ir/rewrite.h"

namespace ingot::ir {
namespace {

constexpr int64 kResult = -1;

struct Place {
  int64 array;  // an operand's number, or kResult
  int64 dimension;
};

class Labeller {
 public:
  explicit Labeller(const Node& node) : node_(node) {
    for (Value operand : node.operands) labels_.operands.emplace_back(operand->rank(), kWhole);
    const bool has_several = !node.shape.tuple_shapes().empty();
    labels_.result.assign((has_several ? node.shape.tuple_shapes()[0] : node.shape).rank(), kWhole);
  }

  Labels Run() && {
    const int64 rank = std::ssize(labels_.result);
    switch (node_.op) {
      case Op::kIota:
      case Op::kBarrier: Alike([](int64) { return true; }); break;
      case Op::kBitcast: Alike([&](int64 d) { return d < Operand(0).rank(); }); break;
      case Op::kReverse: Alike([&](int64 d) { return !Contains(node_.Get<Dims>(), d); }); break;
      case Op::kSlice:
      case Op::kDynamicSlice: Alike([&](int64 d) { return node_.dims()[d] == Operand(0).dims()[d]; }); break;
      case Op::kDynamicUpdateSlice: Alike([&](int64 d) { return node_.dims()[d] == Operand(1).dims()[d]; }); break;
      case Op::kPad: {
        const auto& pad = node_.Get<PadSpec>();
        Alike([&](int64 d) { return pad.low[d] == 0 && pad.high[d] == 0 && pad.interior[d] == 0; });
        break;
      }
      case Op::kConcatenate:
      case Op::kSort: Alike([&](int64 d) { return d != node_.Get<int64>(); }); break;
      case Op::kScan: Alike([&](int64 d) { return d != node_.Get<ScanSpec>().dimension; }); break;
      case Op::kReduceWindow:
      case Op::kSelectAndScatter: Alike([&](int64 d) { return node_.Get<Window>()[d] == WindowDimension(); }); break;
      case Op::kTopK: Alike([&](int64 d) { return d < rank - 1; }); break;
      case Op::kFft: Alike([&](int64 d) { return d < rank - std::ssize(node_.Get<FftSpec>().lengths); }); break;
      case Op::kTranspose:
        for (int64 d = 0; d < rank; ++d) Link({{kResult, d}, {0, node_.Get<Dims>()[d]}});
        break;
      case Op::kBroadcast: Broadcast(); break;
      case Op::kReshape: Reshape(); break;
      case Op::kReduce: Reduce(); break;
      case Op::kDot: Dot(); break;
      case Op::kConvolution: Convolution(); break;
      case Op::kGather: Gather(); break;
      case Op::kScatter: Scatter(); break;
      default: {
        const int64 count = IsMatrixOp(node_.op)      ? std::ssize(SignatureOf(node_).batch)
                            : IsElementwise(node_.op) ? rank
                                                      : 0;
        Alike([&](int64 d) { return d < count; });
      }
    }
    return std::move(labels_);
  }

 private:
  const Node& Operand(int64 number) const { return *node_.operands[number]; }

  void Link(const std::vector<Place>& places) {
    for (const auto& [array, dimension] : places)
      (array == kResult ? labels_.result : labels_.operands[array])[dimension] = labels_.count;
    ++labels_.count;
  }

  // Links each chosen dimension of the result with the same one of every operand that has it.
  void Alike(const std::function<bool(int64)>& chosen) {
    for (int64 d = 0; d < std::ssize(labels_.result); ++d) {
      if (!chosen(d)) continue;
      std::vector<Place> places = {{kResult, d}};
      for (int64 i = 0; i < std::ssize(node_.operands); ++i) {
        if (d < Operand(i).rank()) places.push_back({i, d});
      }
      Link(places);
    }
  }

  void Broadcast() {
    for (int64 d = 0; d < node_.rank(); ++d) Link({{kResult, d}});
    const Dims& mapping = node_.Get<BroadcastSpec>().mapping;
    for (size_t d = 0; d < mapping.size(); ++d) {
      if (Operand(0).dims()[d] == node_.dims()[mapping[d]]) labels_.operands[0][d] = labels_.result[mapping[d]];
    }
  }

  // Two dimensions cut the elements alike if the same number of elements' worth of dimensions comes before them.
  void Reshape() {
    const std::span<const int64> from = Operand(0).dims();
    const std::span<const int64> to = node_.dims();
    for (int64 i = 0; i < std::ssize(from) && node_.size() > 0; ++i) {
      for (int64 j = 0; j < std::ssize(to); ++j) {
        if (from[i] > 1 && to[j] > 1 && Product(from.first(i)) == Product(to.first(j))) Link({{0, i}, {kResult, j}});
      }
    }
  }

  void Reduce() {
    for (int64 d = 0, kept = 0; d < Operand(0).rank(); ++d) {
      std::vector<Place> places;
      for (int64 i = 0; i < std::ssize(node_.operands) / 2; ++i) places.push_back({i, d});
      if (!Contains(node_.Get<Dims>(), d)) places.push_back({kResult, kept++});
      Link(places);
    }
  }

  void Dot() {
    const auto& spec = node_.Get<DotSpec>();
    const Dims positions = spec.permutation.empty() ? Sequence(node_.rank()) : InversePermutation(spec.permutation);
    auto next = positions.begin();
    for (size_t i = 0; i < spec.lhs_batch.size(); ++i)
      Link({{0, spec.lhs_batch[i]}, {1, spec.rhs_batch[i]}, {kResult, *next++}});
    for (int64 d : Complement(Operand(0).rank(), Joined(spec.lhs_batch, spec.lhs_contracting)))
      Link({{0, d}, {kResult, *next++}});
    for (int64 d : Complement(Operand(1).rank(), Joined(spec.rhs_batch, spec.rhs_contracting)))
      Link({{1, d}, {kResult, *next++}});
    for (size_t i = 0; i < spec.lhs_contracting.size(); ++i)
      Link({{0, spec.lhs_contracting[i]}, {1, spec.rhs_contracting[i]}});
  }

  // In the gradient of a kernel, the batch has the place of the input features.
  void Convolution() {
    const auto& spec = node_.Get<ConvolutionSpec>();
    if (spec.batch_groups == 1) Link({{0, spec.input[0]}, {kResult, spec.output[0]}});
    if (spec.feature_groups == 1) Link({{0, spec.input[1]}, {1, spec.kernel[1]}});
    if (spec.batch_groups == 1 && spec.feature_groups == 1) Link({{1, spec.kernel[0]}, {kResult, spec.output[1]}});
  }

  // `windows` is a gather's result or a scatter's updates, and `tables` are the arrays that the indices point into.
  void Indexing(int64 windows, const Dims& window_sizes, const Dims& tables, bool indices_may_split) {
    const auto& spec = node_.Get<IndexingSpec>();
    const auto link = [&](std::vector<Place> places, int64 table_dimension) {
      for (int64 table : tables) places.push_back({table, table_dimension});
      Link(places);
    };
    const Dims batch = Complement(std::ssize(window_sizes), spec.window_dims);
    const Dims index_dims = Complement(Operand(1).rank(), {spec.index_vector_dim});
    for (size_t i = 0; i < batch.size(); ++i) {
      const std::vector<Place> places = {{windows, batch[i]}, {1, index_dims[i]}};
      const auto paired = std::ranges::find(spec.indices_batching_dims, index_dims[i]);
      if (paired != spec.indices_batching_dims.end()) {
        link(places, spec.operand_batching_dims[paired - spec.indices_batching_dims.begin()]);
      } else if (indices_may_split) {
        Link(places);
      }
    }
    const Dims spanned = spec.SpannedDims(Operand(0).rank());
    for (size_t i = 0; i < spanned.size(); ++i) {
      if (window_sizes[spec.window_dims[i]] == Operand(0).dims()[spanned[i]] && !Contains(spec.index_map, spanned[i]))
        link({{windows, spec.window_dims[i]}}, spanned[i]);
    }
  }

  void Gather() { Indexing(kResult, node_.dims(), {0}, true); }

  void Scatter() {
    if (node_.operands.size() == 3)
      Indexing(2, Operand(2).dims(), {0, kResult}, BinaryOpOf(*node_.regions[0]) == Op::kAdd);
  }

  const Node& node_;
  Labels labels_;
};

}  // namespace

Labels LabelsOf(const Node& node) { return Labeller(node).Run(); }

}  // namespace ingot::ir
