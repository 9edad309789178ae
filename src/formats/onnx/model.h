// An ONNX model as its file describes it, with the weights loaded.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/files.h"
#include "ir/shapes.h"

namespace ingot::formats::onnx {

using Array = std::shared_ptr<const Literal>;
using Names = std::vector<std::string>;

struct Graph;

// One number or text is a list of one.
struct Attribute {
  std::string name;
  std::string reference;  // in a function: the caller's attribute that it stands for
  Dims integers;
  std::vector<double> floats;
  Names texts;
  Array array;
  std::shared_ptr<const Graph> graph;
};

struct Node {
  std::string name;
  std::string type;  // after its domain and a dot, unless that is the standard one
  std::string overload;
  Names inputs;  // an empty name leaves one out
  Names outputs;
  std::vector<Attribute> attributes;
};

// An input or an output of a graph.
struct Port {
  struct Axis {
    int64 size = -1;  // if it is not fixed
    std::string name;
  };
  enum class Kind : std::uint8_t { kTensor, kSequence, kOptional, kOther };

  std::string name;
  Kind kind = Kind::kTensor;
  int64 element_type = 0;  // by ONNX's number
  std::optional<std::vector<Axis>> axes;
};

struct Graph {
  std::string name;
  std::vector<Node> nodes;  // those that the outputs need, each after those that it reads
  std::map<std::string, Array> initializers;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Names captured;  // from the graphs around it
};

struct Function {
  Graph body;
  std::vector<Attribute> defaults;
  int64 opset = 0;
};

struct Model {
  std::string file_name;
  int64 opset = 0;  // of the standard domain
  Graph graph;
  std::map<std::pair<std::string, std::string>, Function> functions;  // by type and overload
  std::string producer;
  std::string domain;
  std::string description;
  int64 version = 0;
  std::map<std::string, std::string> metadata;
};

// Its inputs, and what its subgraphs capture.
Names NamesReadBy(const Node& node);

bool IsModel(std::string_view bytes);
// External data is looked for beneath the folder of `file_name`, if there is such a file. If the bytes are `mapped`,
// their memory is released as they are read.
Model ParseModel(std::string_view bytes, const std::string& file_name, const MappedFile* mapped = nullptr);

// Throws for strings, and for what is no type.
PrimitiveType ElementType(int64 number);
int64 NumberOfType(PrimitiveType type);
// As ONNX Runtime spells it: "tensor(float)".
std::string TypeName(const Port& port);

}  // namespace ingot::formats::onnx
