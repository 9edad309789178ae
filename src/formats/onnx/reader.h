// From an ONNX model to a graph with fixed shapes.
#pragma once

#include "formats/device_program.h"
#include "formats/onnx/model.h"

namespace ingot::formats::onnx {

// What fixes the shapes.
struct Specialization {
  AxisSizes axes = {};  // an axis without a name goes by "INPUT.NUMBER"
  // The inputs that are given, with their shapes. Those that have an initializer are otherwise constants.
  std::map<std::string, Shape> inputs = {};
  // If a size depends on the inputs' values, the model runs in segments. The reader gives a question: a program whose
  // first result is what it needs to know. The caller runs that, adds the result here, and reads again. Later programs
  // take the question's other results as further arguments. Without this list, such a model is refused.
  std::optional<std::vector<Literal>> answers = {};
  // Whether an output whose length depends on data is padded to a bound, rather than asked about.
  bool pads_outputs = true;
};

// How an output of the model lies among the arrays of the result. They follow each other.
struct OutputForm {
  enum class Kind : std::uint8_t { kTensor, kPadded, kSequence, kAbsent };
  Kind kind = Kind::kTensor;
  int64 number = 0;  // the axis that is padded, whose length is the next array; or the arrays in the sequence
};

struct Reading {
  DeviceProgram program;  // its parameters are the inputs, in the model's order
  bool is_question = false;
  std::vector<OutputForm> outputs = {};
};

// Lists the initializers that training changes as the graph's last inputs, in the order of their names, and gives them.
std::map<std::string, Array> MakeWeightsInputs(Graph& graph);

// Throws, naming all of them, if the main graph has operators that are not supported.
void CheckOperators(const Model& model);
Reading Read(const Model& model, const Specialization& specialization);

}  // namespace ingot::formats::onnx
