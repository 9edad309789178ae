// Reverse mode through a Conditional. The forward one also returns the residuals of the branch that ran, and a second
// one with the same selector runs that branch's backward sweep.
#include "transforms/linearize.h"

namespace ingot::transforms {
namespace {

// The places of a branch's residuals among those of all, which branches share where their shapes agree.
Dims AssignSlots(const std::vector<Shape>& residuals, std::vector<Shape>& slots) {
  Dims places;
  Mask is_taken(slots.size());
  for (const Shape& shape : residuals) {
    size_t slot = 0;
    while (slot < is_taken.size() && (is_taken[slot] || slots[slot] != shape)) ++slot;
    if (slot < is_taken.size()) {
      is_taken[slot] = true;
    } else {
      slot = slots.size();
      slots.push_back(shape);
    }
    places.push_back(static_cast<int64>(slot));
  }
  return places;
}

}  // namespace

Recording RecordConditional(Differentiation& job, Builder& builder, const ir::Node& node, const Exprs& operands,
                            const Mask& inputs, const Mask& outputs) {
  const size_t count = operands.size() - 1;
  std::vector<Linearization> sweeps;
  std::vector<Dims> places;
  std::vector<Shape> slots;
  for (const GraphPtr& branch : node.regions) {
    sweeps.push_back(Linearize(job, branch, After(inputs, 1), outputs, std::vector(count, Availability::kAtHand)));
    places.push_back(AssignSlots(sweeps.back().residuals, slots));
  }
  const auto choose = [&builder, &node](const Exprs& all,
                                        const std::function<Exprs(size_t, Builder&, const Exprs&)>& body) {
    std::vector<GraphPtr> branches;
    for (size_t i = 0; i < node.regions.size(); ++i) {
      branches.push_back(MakeGraph(node.regions[i]->name(), node.location, ShapesOf(After(all, 1)),
                                   [&](Builder& branch, const Exprs& given) { return body(i, branch, given); }));
    }
    return ArraysOf({builder, builder.Emit(Op::kConditional, ops::ValuesOf(all), {}, std::move(branches))});
  };

  const Exprs forward = choose(operands, [&](size_t i, Builder& branch, const Exprs& given) {
    const Exprs own = Inlined(branch, *sweeps[i].forward, given);
    Exprs all = Sublist(own, 0, outputs.size());
    for (const Shape& slot : slots) all.emplace_back(branch, branch.Zeros(slot));
    for (size_t k = 0; k < places[i].size(); ++k) all[outputs.size() + places[i][k]] = own[outputs.size() + k];
    return all;
  });
  const Exprs results = Sublist(forward, 0, outputs.size());
  return {results, [=](const Exprs& cotangents, const Cotangents& sums) {
            const Exprs known = Joined(operands, After(forward, outputs.size()));
            const Exprs all = Joined(known, OrZeros(Chosen(cotangents, outputs), Chosen(results, outputs)));
            const Exprs terms = choose(all, [&](size_t i, Builder& branch, const Exprs& given) {
              const Exprs residuals = Pick(After(given, count), places[i]);
              return Inlined(branch, *sweeps[i].backward,
                             Joined(Joined(Sublist(given, 0, count), residuals), After(given, known.size() - 1)));
            });
            const Cotangents active = Chosen(sums, inputs);
            for (size_t k = 0; k < terms.size(); ++k) active[k]->Add(terms[k]);
          }};
}

}  // namespace ingot::transforms
