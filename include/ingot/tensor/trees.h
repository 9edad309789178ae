// Functions that are traced take and return trees: a tensor, or a std::pair, std::tuple, std::array or std::vector of
// trees, or a struct of trees that lists them:
//
//   struct Layer { Tensor weights, bias; auto Fields() { return std::tie(weights, bias); } };
//
// A number or a host array may stand in a tree for a tensor, except in a struct.
#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include "ingot/tensor/tensor.h"

namespace ingot {
namespace internal {

template <class T>
concept IsLeaf = std::is_same_v<T, Tensor> || IsHostArray<T>;
template <class T>
concept HasFields = requires(T& tree) {
  tree.Fields();
};
template <class T>
concept IsList = requires(T& list) {
  list.data();
  list.begin();
  typename T::value_type;
};
template <class T>
concept IsTuple = requires {
  std::tuple_size<T>::value;
};

template <class Tree, class Visit>
void ForEachLeaf(Tree& tree, Visit& visit);

template <bool kAsConst, class Tuple, class Visit, size_t... kNumbers>
[[gnu::always_inline]] inline void ForEachPart(Tuple& tuple, Visit& visit,
                                               std::index_sequence<kNumbers...> /*numbers*/) {
  if constexpr (kAsConst) {
    (ForEachLeaf(std::as_const(std::get<kNumbers>(tuple)), visit), ...);
  } else {
    (ForEachLeaf(std::get<kNumbers>(tuple), visit), ...);
  }
}

// Depth first. It also tells `visit` the length of each list, if that takes a size_t after a null pointer.
template <class Tree, class Visit>
inline void ForEachLeaf(Tree& tree, Visit& visit) {
  using Plain = std::remove_const_t<Tree>;
  if constexpr (IsLeaf<Plain>) {
    visit(tree);
  } else if constexpr (HasFields<Plain>) {
    const auto bytes = []<class... Parts>(std::tuple<Parts&...>*) {
      return std::integral_constant<size_t, (sizeof(Parts) + ...)>();
    };
    auto fields = const_cast<Plain&>(tree).Fields();
    static_assert(decltype(bytes(&fields))::value == sizeof(Plain),
                  "Fields() must list every member, and each must be a tree of tensors");
    ForEachPart<std::is_const_v<Tree>>(fields, visit, std::make_index_sequence<std::tuple_size_v<decltype(fields)>>());
  } else if constexpr (IsTuple<Plain>) {
    ForEachPart<false>(tree, visit, std::make_index_sequence<std::tuple_size_v<Plain>>());
  } else {
    static_assert(
        IsList<Plain> && !requires { tree.rows(); },
        "expected a tensor, a number, a host array or a tree of those. A pointer needs a std::span, Eigen's "
        "types need <ingot/eigen.h>, and an expression of them needs .eval()");
    if constexpr (requires { visit(nullptr, tree.size()); }) visit(nullptr, tree.size());
    for (auto& part : tree) ForEachLeaf(part, visit);
  }
}

// The same tree with a tensor for each leaf, which `make` gives.
template <class Tree, class Make>
auto Rebuilt(const Tree& tree, Make& make) {
  if constexpr (IsLeaf<Tree>) {
    return Tensor(make(tree));
  } else if constexpr (HasFields<Tree>) {
    Tree copy = tree;
    auto replace = [&](Tensor& leaf) { leaf = make(leaf); };
    ForEachLeaf(copy, replace);
    return copy;
  } else if constexpr (IsList<Tree>) {
    using Part = decltype(Rebuilt(*tree.begin(), make));
    auto parts = [&] {
      if constexpr (IsTuple<Tree>) {
        return std::array<Part, std::tuple_size_v<Tree>>();
      } else {
        return std::vector<Part>(tree.size());
      }
    }();
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = Rebuilt(tree[i], make);
    return parts;
  } else if constexpr (requires { tree.first; }) {
    auto first = Rebuilt(tree.first, make);
    return std::make_pair(std::move(first), Rebuilt(tree.second, make));
  } else {
    static_assert(IsTuple<Tree>, "expected a tensor, a number, a host array or a tree of those");
    // Braces keep the order.
    return std::apply(
        [&](const auto&... parts) { return std::tuple<decltype(Rebuilt(parts, make))...>{Rebuilt(parts, make)...}; },
        tree);
  }
}

template <class Tree>
Tensors Flattened(const Tree& tree) {
  Tensors leaves;
  auto add = [&](const auto& leaf) { leaves.emplace_back(leaf); };
  ForEachLeaf(tree, add);
  return leaves;
}

// Hands out a list's tensors in order. A function that failed returns just its error, which then stands for all.
class INGOT_API LeafReader {
 public:
  explicit LeafReader(Tensors leaves) : leaves_(std::move(leaves)) {}

  Tensor Next();
  template <class Leaf>
  Tensor operator()(const Leaf& /*replaced*/) {
    return Next();
  }
  template <class Tree>
  auto Like(const Tree& tree) {
    return Rebuilt(tree, *this);
  }

 private:
  Tensors leaves_;
  size_t next_ = 0;
};

template <class Tree>
using Lifted = decltype(std::declval<LeafReader&>().Like(std::declval<const Tree&>()));
template <class Function, class... Arguments>
using ResultOf = Lifted<std::invoke_result_t<const Function&, Lifted<Arguments>...>>;

using FlatFunction = std::function<Tensors(const Tensors&)>;

// The leaves of what a function returned. `form` keeps its structure.
template <class Tree, class Form>
Tensors Returned(const Tree& tree, Form& form) {
  Tensors leaves = Flattened(tree);
  form = LeafReader(leaves).Like(tree);
  return leaves;
}

// A function of the trees in a tuple, as one of their leaves.
template <class Function, class Arguments, class Form>
FlatFunction Flatly(const Function& function, const Arguments& arguments, Form& result) {
  return
      [&](const Tensors& leaves) { return Returned(std::apply(function, LeafReader(leaves).Like(arguments)), result); };
}

// An error unless the trees have as many leaves.
INGOT_API Tensors MapLeaves(const std::vector<Tensors>& trees, const FlatFunction& function, CallSite site);

}  // namespace internal

// The tree of function(leaf), or of function(leaf of a, leaf of b).
template <class Function, class Tree>
auto TreeMap(const Function& function, const Tree& tree) {
  auto make = [&](const auto& leaf) { return function(Tensor(leaf)); };
  return internal::Rebuilt(tree, make);
}

template <class Function, class A, class B>
auto TreeMap(const Function& function, const A& a, const B& b, CallSite site = {}) {
  const auto each = [&](const Tensors& pair) { return Tensors(1, function(pair[0], pair[1])); };
  return internal::LeafReader(internal::MapLeaves({internal::Flattened(a), internal::Flattened(b)}, each, site))
      .Like(a);
}

}  // namespace ingot
