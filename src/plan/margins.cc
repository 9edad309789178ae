#include "plan/margins.h"

#include "ir/labels.h"
#include "ir/rewrite.h"

namespace ingot::plan {
namespace {

using ir::Op;
using ir::Value;

const Dims& DimsOf(Value node) {
  return (node->shape.is_tuple() && !node->shape.tuple_shapes().empty() ? node->shape.tuple_shapes()[0] : node->shape)
      .dimensions();
}

// A margin that spans several dimensions is kept only along the outermost, which leaves some of it out.
void AddAtStride(Margin margin, int64 stride, const Dims& dims, Margins& margins) {
  const Dims strides = RowMajorStrides(dims);
  const int64 top = stride * margin.size;
  for (int64 d = 0; d < std::ssize(dims); ++d) {
    if (strides[d] >= top || strides[d] * dims[d] < top || strides[d] * dims[d] % top != 0) continue;
    if (stride % strides[d] == 0) {
      margins.push_back({d, stride / strides[d], margin.size, margin.unit, margin.extent});
    } else if (strides[d] % stride == 0 && top % strides[d] == 0) {
      margins.push_back({d, 1, top / strides[d], margin.unit * (strides[d] / stride), margin.extent});
    }
  }
}

Margins Reshaped(const Margins& margins, const Dims& from, const Dims& to) {
  Margins reshaped;
  if (Product(from) != Product(to) || Product(from) == 0) return reshaped;
  for (const Margin& margin : margins)
    AddAtStride(margin, margin.stride * RowMajorStrides(from)[margin.axis], to, reshaped);
  return reshaped;
}

Margins Relabelled(const Margins& margins, const Dims& from, const Dims& to) {
  Margins moved;
  for (Margin margin : margins) {
    const auto found = std::ranges::find(to, from[margin.axis]);
    margin.axis = found - to.begin();
    if (found != to.end() && *found != ir::kWhole) moved.push_back(margin);
  }
  return moved;
}

Margins Common(const Margins& a, const Margins& b) {
  Margins both;
  for (const Margin& x : a) {
    for (const Margin& y : b) {
      const auto& [fine, coarse] = std::minmax(x, y);
      if (x.axis == y.axis && x.extent == y.extent && x.stride * x.size == y.stride * y.size &&
          x.unit * y.stride == y.unit * x.stride && coarse.stride % fine.stride == 0 &&
          std::ranges::count(both, coarse) == 0)
        both.push_back(coarse);
    }
  }
  return both;
}

// The labels of a view of windows, too.
ir::Labels LabelsWithWindows(Value node) {
  ir::Labels labels = ir::LabelsOf(*node);
  for (int64 d = 0; node->op == Op::kWindows && d < node->rank() / 2; ++d) {
    if (node->Get<ir::Window>()[d] == ir::WindowDimension()) labels.result[d] = labels.operands[0][d] = d;
  }
  return labels;
}

Value BeneathViews(Value x) {
  while (x->op == Op::kBroadcast || x->op == Op::kReshape || x->op == Op::kTranspose) x = x->operands[0];
  return x;
}

class Finder {
 public:
  explicit Finder(const ir::Graph& graph)
      : graph_(graph), filled_(graph.nodes().size()), unread_(graph.nodes().size()) {
    for (const Value node : graph.nodes()) filled_[node->id] = FillingOf(node);
    ReadResults();
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) ReadOperands(*node);
  }

  void Note(Stage& stage) const {
    const bool has_sums = stage.kind == StageKind::kContraction || stage.kind == StageKind::kReduce;
    if (!has_sums && stage.kind != StageKind::kMap && stage.kind != StageKind::kScan) return;
    const Dims kept = Complement(std::ssize(stage.domain), stage.reduced);
    const Dims mapped(stage.map_domain().begin(), stage.map_domain().end());
    std::optional<Margins> idle;
    const auto keep = [&](const Margins& margins) { idle = idle ? Common(*idle, margins) : margins; };
    for (const Value member : stage.members) {
      if (member->op == Op::kDot) {
        stage.idle_sums = Joined(Unread(member), EmptyTerms(member, stage));
      } else if (member->op == Op::kReduce) {
        keep(Joined(Relabelled(Unread(member), kept, Sequence(std::ssize(stage.domain))), EmptyTerms(member, stage)));
      }
    }
    for (const Access& write : stage.writes) {
      const Value node = write.element.node;
      if (node->op == Op::kReduce) continue;
      const bool is_in_order = write.offset == index::RowMajorOffset(index::AxisSymbols(mapped), mapped);
      keep(is_in_order ? Reshaped(Unread(node), DimsOf(node), mapped) : Margins());
    }
    stage.idle = idle.value_or(Margins());
    // A scan carries its padding on.
    if (!has_sums)
      std::erase_if(stage.idle, [&](const Margin& margin) { return Contains(stage.reduced, margin.axis); });
  }

 private:
  // Margins that hold one scalar. For a mask that is false, and `value` is null.
  struct Filling {
    Margins margins = {};
    Value value = nullptr;
  };

  Margins Unread(Value node) const { return unread_[node->id].value_or(Margins()); }

  Filling FillingOf(Value node) const {
    if (node->op == Op::kParameter) {
      const auto& info = node->Get<ir::ParameterInfo>();
      return info.mask ? Filling{{{0, 1, node->size(), 1, info.number - 1}}} : Filling();
    }
    if (node->operands.empty() || filled_[node->operands[0]->id].margins.empty()) return {};
    const Filling& first = filled_[node->operands[0]->id];
    if (node->op == Op::kReshape)
      return {Reshaped(first.margins, node->operands[0]->dims(), node->dims()), first.value};
    if (node->op == Op::kBroadcast || node->op == Op::kTranspose) {
      const ir::Labels labels = ir::LabelsOf(*node);
      return {Relabelled(first.margins, labels.operands[0], labels.result), first.value};
    }
    if (node->op != Op::kSelect || first.value != nullptr) return {};
    const Value value = BeneathViews(node->operands[2]);
    if (value->size() != 1) return {};
    const Filling& within = filled_[node->operands[1]->id];
    return {within.value == value ? Joined(first.margins, within.margins) : first.margins, value};
  }

  static bool IsZero(Value x) {
    return x != nullptr && x->op == Op::kConstant &&
           std::ranges::all_of(x->Get<ir::ConstantValue>().literal->bytes(),
                               [](std::byte b) { return b == std::byte{}; });
  }

  // Along the reduced axes: where a reduction's terms change nothing.
  Margins EmptyTerms(Value node, const Stage& stage) const {
    const Filling& first = filled_[node->operands[0]->id];
    if (node->op == Op::kDot) {
      const auto& spec = node->Get<ir::DotSpec>();
      const auto along = [&](int side, const Dims& summed) {
        const Filling& filling = filled_[node->operands[side]->id];
        return IsZero(filling.value) ? Relabelled(filling.margins, Sequence(node->operands[side]->rank()),
                                                  Joined(Dims(node->rank(), ir::kWhole), summed))
                                     : Margins();
      };
      return Common(along(0, spec.lhs_contracting), along(1, spec.rhs_contracting));
    }
    const std::optional<Op> op = ir::BinaryOpOf(*node->regions[0]);
    const bool is_neutral = op == Op::kAdd ? IsZero(first.value) && IsZero(node->operands[1])
                                           : (op == Op::kMax || op == Op::kMin) && first.value == node->operands[1];
    Margins terms = is_neutral && node->operands[0]->dims() == stage.domain ? first.margins : Margins();
    std::erase_if(terms, [&](const Margin& margin) { return !Contains(stage.reduced, margin.axis); });
    return terms;
  }

  void Read(Value node, const Margins& unread) {
    std::optional<Margins>& known = unread_[node->id];
    known = known ? Common(*known, unread) : unread;
  }

  void ReadResults() {
    const ir::Values results = graph_.results();
    std::vector<Margins> unread(results.size());
    for (const Value parameter : graph_.parameters()) {
      const auto& info = parameter->Get<ir::ParameterInfo>();
      if (!info.mask) continue;
      for (const auto& [result, elements, stride] : info.mask->results) {
        // A complex result has become twice as many real numbers.
        if (result >= std::ssize(results) || results[result]->shape.is_tuple() || results[result]->size() != elements)
          continue;
        AddAtStride({0, 1, parameter->size(), 1, info.number - 1}, stride, results[result]->dims(), unread[result]);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) Read(results[i], unread[i]);
  }

  void ReadOperands(Value node) {
    if (node == graph_.root() && node->op == Op::kTuple) return;
    const Margins unread = Unread(node);
    if (node->op == Op::kReshape)
      return Read(node->operands[0], Reshaped(unread, node->dims(), node->operands[0]->dims()));
    if (node->op == Op::kGetTupleElement) {
      const Value source = node->operands[0];
      const bool is_alike =
          source->op == Op::kReduce || source->op == Op::kScan || source->op == Op::kSort || source->op == Op::kTopK;
      return Read(source, is_alike ? unread : Margins());
    }
    const ir::Labels labels = unread.empty() ? ir::Labels() : LabelsWithWindows(node);
    for (size_t i = 0; i < node->operands.size(); ++i) {
      Margins own = unread.empty() ? Margins() : Relabelled(unread, labels.result, labels.operands[i]);
      const Filling& condition = filled_[node->operands[0]->id];
      if (node->op == Op::kSelect && i == 1 && condition.value == nullptr)
        own = Joined(std::move(own), condition.margins);
      Read(node->operands[i], own);
    }
  }

  const ir::Graph& graph_;
  std::vector<Filling> filled_;                 // by node
  std::vector<std::optional<Margins>> unread_;  // likewise; nothing until a user is met
};

}  // namespace

void FindIdleMargins(GraphPlan& plan) {
  if (!ir::HasBoundedAxes(*plan.graph)) return;
  const Finder finder(*plan.graph);
  for (Kernel& kernel : plan.kernels) {
    for (Stage& stage : kernel.stages) finder.Note(stage);
  }
}

}  // namespace ingot::plan
