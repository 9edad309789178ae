// A region that is called once for each element, such as a reducer or a comparator.
#pragma once

#include <array>
#include <vector>

#include "interpreter/element.h"
#include "ir/host.h"

namespace ingot::interpreter {

class Function {
 public:
  // The region takes scalars and then the `whole` operands, and returns one scalar or a tuple of them.
  Function(const ir::Graph& region, ir::Host* host, std::vector<const Literal*> whole = {});

  Element& argument(size_t i) { return slots_[parameters_[i]]; }
  void Call();
  // Valid until an argument is set.
  Element result(size_t i) const { return slots_[results_[i]]; }

  Element operator()(Element a, Element b) {
    argument(0) = a;
    argument(1) = b;
    Call();
    return result(0);
  }

 private:
  struct Step {
    const ir::Node* node;
    const TypeInfo* type;
    std::array<int, 3> operands;
  };

  void CallOnLiterals();

  const ir::Graph& region_;
  ir::Host* host_;
  std::vector<const Literal*> whole_;
  bool is_scalar_;  // then it runs as `steps_`, without allocating
  std::vector<Step> steps_;
  std::vector<Element> slots_;
  std::vector<int> parameters_;
  std::vector<int> results_;
};

}  // namespace ingot::interpreter
