// The operators by family, and what the families share.
#pragma once

#include "formats/onnx/site.h"
#include "ops/neural/layers.h"
#include "ops/neural/windows.h"

namespace ingot::formats::onnx {

using namespace ops;  // the rules are written in its words

inline constexpr int kInF32 = Operator::kInF32;
inline constexpr int kElementwise = Operator::kElementwise;

Operators AttentionOperators();
Operators ControlOperators();
Operators ElementwiseOperators();
Operators FusedOperators();
Operators FusedAttentionOperators();
Operators ImageOperators();
Operators IndexingOperators();
Operators LayerOperators();
Operators ProductOperators();
Operators QuantizedOperators();
Operators RecurrentOperators();
Operators ReductionOperators();
Operators SequenceOperators();
Operators ShapeOperators();
Operators SignalOperators();
inline constexpr Operators (*kFamilies[])() = {
    AttentionOperators, ControlOperators,   ElementwiseOperators, FusedOperators,   FusedAttentionOperators,
    ImageOperators,     IndexingOperators,  LayerOperators,       ProductOperators, QuantizedOperators,
    RecurrentOperators, ReductionOperators, SequenceOperators,    ShapeOperators,   SignalOperators};

inline bool IsGiven(Expr x) { return x.value != nullptr; }
// `y` is broadcast to `x`, and may be null.
inline Expr Plus(Expr x, Expr y) { return IsGiven(y) ? x + BroadcastTo(y, x->dims()) : x; }
inline Expr Times(Expr x, Expr y) { return IsGiven(y) ? x * BroadcastTo(y, x->dims()) : x; }
// With the axes from `axis` on as one, and those before it as another.
Expr AsMatrix(Expr x, int64 axis);

// An activation that an attribute names, such as "LeakyRelu". It takes its parameters from the front of the lists.
std::function<Expr(Expr)> NamedActivation(std::string name, std::vector<double>& alphas, std::vector<double>& betas);

// From the attributes strides, dilations, pads and auto_pad.
ir::Window WindowOf(Site& s, const Dims& image, const Dims& taps);
// By the attributes of Conv, and without the bias.
Expr Convolved(Site& s, Expr x, Expr kernel);
Expr AveragePooled(Site& s, Expr x);
Expr MatrixProduct(const Tensor& a, const Tensor& b, bool transposes_a, bool transposes_b);

Tensor Dequantized(Expr codes, const Scaling& scaling);
// The codes that a scale and a zero point follow among the inputs, as floats. The zero point may be left out.
Tensor DequantizedInput(Site& s, size_t codes, size_t scales, size_t zero_points, int64 axis);
Tensor DynamicallyQuantized(Expr x);

// [batch, position] of the cosines and sines in tables [position, pair].
Expr RotatedAt(Site& s, Expr x, Expr positions, Expr cosines, Expr sines, bool are_neighbours);

}  // namespace ingot::formats::onnx
