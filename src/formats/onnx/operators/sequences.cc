// Sequences and optionals, which exist only while the model is read.
#include "base/limits.h"
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

Tensor SequenceOf(Exprs arrays) {
  Tensor tensor;
  tensor.sequence = std::move(arrays);
  return tensor;
}

Results SplitToSequence(Site& s) {
  const int64 axis = AxisOf(s.Integer("axis", 0), s[0]->rank());
  const bool keeps_axis = s.Flag("keepdims", true) || s.Has(1);
  if (s.Has(1) && s[1]->rank() > 0) return SequenceOf(Split(s[0], axis, s.KnownIntegers(1)));
  const int64 size = SizeOf(s[0], axis);
  const int64 step = s.Has(1) ? s.KnownInteger(1) : 1;
  if (step < 1 || size / step > kMaxTupleElements) Fail("{} cannot be split into parts of {}", size, step);
  Exprs parts;
  for (int64 at = 0; at < size; at += std::min(step, size - at))
    parts.push_back(keeps_axis ? Slice(s[0], axis, at, at + std::min(step, size - at)) : Part(s[0], axis, at));
  return SequenceOf(std::move(parts));
}

Results SequenceMap(Site& s) {
  const Graph& body = s.Subgraph("body");
  Tensors outputs(body.outputs.size(), SequenceOf({}));
  for (size_t k = 0; k < s.Sequence(0).size(); ++k) {
    Tensors inputs;
    for (size_t i = 0; i < s.input_count(); ++i) {
      if (s.Input(i).sequence && s.Sequence(i).size() != s.Sequence(0).size()) Fail("the sequences differ in length");
      inputs.emplace_back(s.Input(i).sequence ? s.Sequence(i)[k] : s[i]);
    }
    const Tensors each = Scope(s.bench(), s.scope()).Convert(body, inputs);
    for (size_t i = 0; i < each.size(); ++i) outputs[i].sequence->push_back(s.bench().Trimmed(each[i]));
  }
  for (size_t i = 0; i < s.input_count(); ++i) s.Input(i);
  return outputs;
}

}  // namespace

Operators SequenceOperators() {
  return {
      {"SequenceEmpty",
       [](Site& s) {
         s.Ignore({"dtype"});
         return SequenceOf({});
       }},
      {"SequenceConstruct", [](Site& s) { return SequenceOf(s.Arrays()); }},
      {"SequenceLength", [](Site& s) { return Index(s.bench(), std::ssize(s.Sequence(0))); }},
      {"SequenceAt", [](Site& s) { return s.Sequence(0)[AxisOf(s.KnownInteger(1), std::ssize(s.Sequence(0)))]; }},
      {"SequenceInsert",
       [](Site& s) {
         Exprs arrays = s.Sequence(0);
         const int64 count = std::ssize(arrays);
         const int64 position = s.Has(2) ? s.KnownInteger(2) : count;
         arrays.insert(arrays.begin() + (position == count ? count : AxisOf(position, count)), s[1]);
         return SequenceOf(std::move(arrays));
       }},
      {"SequenceErase",
       [](Site& s) {
         Exprs arrays = s.Sequence(0);
         arrays.erase(arrays.begin() + AxisOf(s.Has(1) ? s.KnownInteger(1) : -1, std::ssize(arrays)));
         return SequenceOf(std::move(arrays));
       }},
      {"SplitToSequence", SplitToSequence},
      {"ConcatFromSequence",
       [](Site& s) {
         Exprs arrays = s.Sequence(0);
         for (Expr& x : arrays) x = s.Flag("new_axis") ? ExpandDims(x, {s.Integer("axis")}) : x;
         return Concatenate(arrays, s.Integer("axis"));
       }},
      {"SequenceMap", SequenceMap},
      {"Optional",
       [](Site& s) {
         s.Ignore({"type"});
         return s.Input(0);
       }},
      {"OptionalHasElement", [](Site& s) { return s.Full(PRED, {}, s.Input(0).is_absent() ? 0 : 1); }},
      {"OptionalGetElement",
       [](Site& s) {
         if (!s.Has(0)) Fail("the optional is empty");
         return s.Input(0);
       }},
  };
}

}  // namespace ingot::formats::onnx
