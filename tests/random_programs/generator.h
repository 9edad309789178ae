// Grows a graph one random op at a time. A method that returns a value adds the nodes for it; its operands are earlier
// values where they fit or can be made to, and new inputs otherwise.
#pragma once

#include <unordered_set>

#include "ops/expr.h"
#include "random_programs/program.h"
#include "support/random_data.h"

namespace ingot::testing {

using ir::Op;
using ops::Expr;
using ops::Exprs;

// What all the graphs of one program share.
struct Theme {
  Random random;
  PrimitiveType type;  // the most frequent one
  int64 elements;      // about the most that an array has
  Dims sizes;          // frequent sizes of dimensions, so that operands often fit
};

class Generator {
 public:
  // Only the entry, at depth 0, can have new parameters and witnesses.
  Generator(Theme& theme, int depth) : theme_(theme), random_(theme.random), depth_(depth), builder_("random") {}

  Program Entry(Focus focus);

 private:
  // Choices and operands: generator.cc.
  void Grow(int64 steps);
  PrimitiveType AnyType(int type_set = ir::kAnyType);
  int64 AnySize(int64 limit);
  Dims AnyDims(int64 rank, int64 elements);
  Dims AnyDims();
  Expr Input(PrimitiveType type, const Dims& dims, Flavor flavor);
  Expr Given(const Literal& value);
  Expr Any(int type_set = ir::kAnyType, int64 least_rank = 0);
  Expr Shaped(PrimitiveType type, const Dims& dims);
  Expr Adapted(Expr x, const Dims& dims);
  // Mostly from 0 to `limit`, and sometimes out of that range.
  Expr Indices(const Dims& dims, int64 limit);
  // Whole numbers from -3 to 3, or NaN.
  Expr Tame(Expr x);
  // With one NaN for all, for the ops that look at a NaN's bits.
  Expr Canonical(Expr x);
  Expr Witness(Expr x);
  Expr Emit(Op op, const Exprs& operands, ir::Attributes attributes = {}, std::vector<ir::GraphPtr> regions = {});
  Expr Scalar(PrimitiveType type, double value) { return {builder_, builder_.Full(type, {}, value)}; }
  // Makes the arrays in a value available as operands.
  void Offer(Expr value);
  // Whether a sum of this type should be of arbitrary numbers, and so a witness, rather than exact.
  bool Rounds(PrimitiveType type);

  // elementwise.cc
  Expr Elementwise();
  Expr ElementwiseOn(Expr x);
  Expr Conversion();
  Expr Chain();
  Expr ControlFlow();
  Expr Loop();
  Expr IndependentSteps();
  Expr Map();
  // A region over these parameters, which returns values of the given shapes.
  ir::GraphPtr Region(const std::vector<Shape>& parameters, const std::vector<Shape>& results, bool counts = false,
                      bool stacks = false);
  Expr WithRowStacked(Expr stack);
  Expr ShapedLike(const Shape& shape);

  // movement.cc
  Expr Rearrange();
  Expr Cut();
  Expr Extend();
  Expr DynamicWindow();
  Expr UpdateOf(Expr x);
  Expr GatherOrScatter();
  Expr StridedScatter();

  // reductions.cc
  struct Reducer {
    Exprs operands;  // the inputs, then their initial values
    ir::GraphPtr region;
    bool rounds = false;
  };
  Reducer AnyReducer(Expr x, bool variadic);
  // The same function, sometimes written so that it cannot be applied to vectors.
  ir::GraphPtr Disguised(const ir::GraphPtr& region);
  ir::Window AnyWindow(const Dims& dims, bool padded);
  Expr Reduction();
  Expr Normalization();
  Expr SelectAndScatter();
  Expr Sort();

  // linear_algebra.cc
  Expr Contraction(Op op, Expr lhs, Expr rhs, const ir::Attributes& attributes);
  PrimitiveType ResultType(PrimitiveType operands);
  Expr Dot();
  Expr Convolution();
  Expr Network();
  Expr LargeMatrix();
  Expr Fft();
  Expr Triangular();
  Expr RngBits();

  // narrow_products.cc
  Expr NarrowIntegers(PrimitiveType wide, const Dims& dims, const Dims& kept);
  Expr NarrowWeights(PrimitiveType wide, int64 rows, int64 groups, int64 group);
  Expr NarrowProduct();

  Theme& theme_;
  Random& random_;
  int depth_;
  ir::Builder builder_;
  Exprs pool_;
  Exprs witnesses_;
  std::unordered_set<ir::Value> tame_;
  std::vector<Literal> arguments_;
  Expr counter_;  // of the loop whose body this is
};

bool InTypeSet(PrimitiveType type, int type_set);
// Whether the type holds zero and small whole numbers, as sums need.
inline bool CanSum(PrimitiveType type) { return type != F8E8M0FNU; }

}  // namespace ingot::testing
