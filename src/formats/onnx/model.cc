// The numbers of the fields are those of onnx.proto.
#include "formats/onnx/model.h"

#include <cstring>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/limits.h"
#include "formats/encodings.h"
#include "formats/onnx/arrays.h"
#include "formats/protobuf.h"

namespace ingot::formats::onnx {
namespace {

constexpr int kMaxDepth = 64;  // of graphs in graphs

bool IsStandard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::string Qualified(std::string_view domain, std::string_view type) {
  return IsStandard(domain) ? std::string(type) : fmt::format("{}.{}", domain, type);
}

// Sets `version` if this is the standard domain's.
void ParseOpset(std::string_view message, int64& version) {
  const std::vector<std::string_view> domain = FieldsOf({message}, 1);
  ForEachField(message, [&](Field& field) {
    if (field.number() == 2 && (domain.empty() || IsStandard(domain[0]))) version = field.Integer();
  });
}

void ParseTensorType(std::string_view message, Port& port) {
  ForEachField(message, [&](Field& field) {
    if (field.number() == 1) port.element_type = field.Integer();
    if (field.number() != 2) return;
    port.axes.emplace();
    for (const std::string_view dimension : FieldsOf({field.Bytes()}, 1)) {
      if (std::ssize(*port.axes) == kMaxRank) TooLarge("a tensor's rank is over the limit of {}", kMaxRank);
      Port::Axis& axis = port.axes->emplace_back();
      ForEachField(dimension, [&](Field& part) {
        if (part.number() == 1) axis.size = std::max<int64>(part.Integer(), -1);
        if (part.number() == 2) axis.name = part.Bytes();
      });
    }
  });
}

Port ParsePort(std::string_view message) {
  Port port;
  for (const std::string_view name : FieldsOf({message}, 1)) port.name = name;
  const std::vector<std::string_view> type = FieldsOf({message}, 2);
  const std::pair<Port::Kind, std::vector<std::string_view>> kinds[] = {
      {Port::Kind::kTensor, type},
      {Port::Kind::kSequence, FieldsOf(FieldsOf(type, 4), 1)},
      {Port::Kind::kOptional, FieldsOf(FieldsOf(type, 9), 1)}};
  if (!type.empty()) port.kind = Port::Kind::kOther;
  for (const auto& [kind, types] : kinds) {
    for (const std::string_view tensor : FieldsOf(types, 1)) {
      port.kind = kind;
      ParseTensorType(tensor, port);
    }
  }
  return port;
}

// Keeps the nodes that the outputs need, and finds what is captured. Some tools write nodes out of order.
void Order(Graph& graph) {
  std::unordered_map<std::string_view, size_t> makers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !makers.emplace(name, i).second) Fail("two nodes give the value '{}'", Excerpt(name));
    }
  }
  enum State : std::uint8_t { kUnseen, kOpen, kDone };
  std::vector<State> states(graph.nodes.size());
  std::set<std::string> captured;
  Dims order;
  const auto visit = [&](Names roots) {
    std::vector<std::pair<int64, Names>> stack = {{-1, std::move(roots)}};
    while (stack.size() > 1 || !stack[0].second.empty()) {
      auto& [node, left] = stack.back();
      if (left.empty()) {
        states[order.emplace_back(node)] = kDone;
        stack.pop_back();
        continue;
      }
      const std::string name = std::move(left.back());
      left.pop_back();
      const auto maker = makers.find(name);
      if (maker == makers.end()) {
        captured.insert(name);
      } else if (states[maker->second] == kOpen) {
        Fail("the value '{}' depends on itself", Excerpt(name));
      } else if (states[maker->second] == kUnseen) {
        states[maker->second] = kOpen;
        stack.emplace_back(maker->second, NamesReadBy(graph.nodes[maker->second]));
      }
    }
  };
  for (const Port& output : graph.outputs) visit({output.name});
  // Again in the file's order, which is kept where it is right.
  Dims needed = std::exchange(order, {});
  std::ranges::sort(needed);
  std::ranges::fill(states, kUnseen);
  for (const int64 node : needed) visit(graph.nodes[node].outputs);

  captured.erase("");
  for (const Port& input : graph.inputs) captured.erase(input.name);
  std::erase_if(captured, [&](const std::string& name) { return graph.initializers.contains(name); });
  graph.captured.assign(captured.begin(), captured.end());
  std::vector<Node> nodes;
  for (const int64 node : order) nodes.push_back(std::move(graph.nodes[node]));
  graph.nodes = std::move(nodes);
}

class Parser {
 public:
  Parser(const std::string& file_name, const MappedFile* mapped) : arrays_(file_name, mapped) {}

  void ParseModel(std::string_view message, Model& model) {
    bool has_graph = false;
    ForEachField(message, [&](Field& field) {
      has_graph = has_graph || field.number() == 7;
      switch (field.number()) {
        case 2: model.producer = field.Bytes(); break;
        case 4: model.domain = field.Bytes(); break;
        case 5: model.version = field.Integer(); break;
        case 6: model.description = field.Bytes(); break;
        case 7: model.graph = ParseGraph(field.Bytes(), 0); break;
        case 8: ParseOpset(field.Bytes(), model.opset); break;
        case 14: model.metadata.insert(ParseEntry(field.Bytes())); break;
        case 25: model.functions.insert(ParseFunction(field.Bytes())); break;
        default: break;
      }
    });
    if (!has_graph || FieldsOf({message}, 8).empty())
      Fail("it is cut short or damaged: it has no {}", has_graph ? "opset" : "graph");
  }

 private:
  // Each takes memory, however few bytes the file gives it.
  void Count() {
    if (++parts_ > 8 * kMaxInstructions) TooLarge("the model is over the limit of {} nodes", kMaxInstructions);
  }

  std::string Name(Field& field) {
    Count();
    return std::string(field.Bytes());
  }

  Attribute ParseAttribute(std::string_view message, int depth) {
    constexpr int64 kFloat = 1;
    constexpr int64 kInteger = 2;
    constexpr int64 kText = 3;
    Count();
    Attribute attribute;
    std::string floats;
    int64 kind = 0;
    ForEachField(message, [&](Field& field) {
      switch (field.number()) {
        case 1: attribute.name = field.Bytes(); break;
        case 2:
        case 7: field.AppendFixed(floats, sizeof(float)); break;
        case 3:
        case 8: field.AppendIntegers(attribute.integers); break;
        case 4:
        case 9: attribute.texts.push_back(Name(field)); break;
        case 5: attribute.array = arrays_.Dense(field.Bytes()).second; break;
        case 6: attribute.graph = std::make_shared<const Graph>(ParseGraph(field.Bytes(), depth + 1)); break;
        case 20: kind = field.Integer(); break;
        case 21: attribute.reference = field.Bytes(); break;
        case 22: attribute.array = arrays_.Sparse(field.Bytes()).second; break;
        default: break;
      }
    });
    for (size_t at = 0; at + sizeof(float) <= floats.size(); at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &floats[at], sizeof value);
      attribute.floats.push_back(value);
    }
    // A writer may leave out a zero.
    if (kind == kFloat) attribute.floats.resize(1);
    if (kind == kInteger) attribute.integers.resize(1);
    if (kind == kText) attribute.texts.resize(1);
    return attribute;
  }

  Node ParseNode(std::string_view message, int depth) {
    Count();
    Node node;
    std::string_view domain;
    ForEachField(message, [&](Field& field) {
      switch (field.number()) {
        case 1: node.inputs.push_back(Name(field)); break;
        case 2: node.outputs.push_back(Name(field)); break;
        case 3: node.name = field.Bytes(); break;
        case 4: node.type = field.Bytes(); break;
        case 5: node.attributes.push_back(ParseAttribute(field.Bytes(), depth)); break;
        case 7: domain = field.Bytes(); break;
        case 8: node.overload = field.Bytes(); break;
        default: break;
      }
    });
    node.type = Qualified(domain, node.type);
    return node;
  }

  Graph ParseGraph(std::string_view message, int depth) {
    if (depth > kMaxDepth) TooLarge("graphs are nested deeper than the limit of {}", kMaxDepth);
    Graph graph;
    ForEachField(message, [&](Field& field) {
      Count();
      switch (field.number()) {
        case 1: graph.nodes.push_back(ParseNode(field.Bytes(), depth)); break;
        case 2: graph.name = field.Bytes(); break;
        case 5: graph.initializers.insert(arrays_.Dense(field.Bytes())); break;
        case 11: graph.inputs.push_back(ParsePort(field.Bytes())); break;
        case 12: graph.outputs.push_back(ParsePort(field.Bytes())); break;
        case 15: graph.initializers.insert(arrays_.Sparse(field.Bytes())); break;
        default: break;
      }
    });
    Order(graph);
    return graph;
  }

  std::pair<std::pair<std::string, std::string>, Function> ParseFunction(std::string_view message) {
    Function function;
    std::string_view domain;
    std::string overload;
    ForEachField(message, [&](Field& field) {
      switch (field.number()) {
        case 1: function.body.name = field.Bytes(); break;
        case 4: function.body.inputs.push_back({Name(field)}); break;
        case 5: function.body.outputs.push_back({Name(field)}); break;
        case 7: function.body.nodes.push_back(ParseNode(field.Bytes(), 0)); break;
        case 9: ParseOpset(field.Bytes(), function.opset); break;
        case 10: domain = field.Bytes(); break;
        case 11: function.defaults.push_back(ParseAttribute(field.Bytes(), 0)); break;
        case 13: overload = field.Bytes(); break;
        default: break;
      }
    });
    Order(function.body);
    const std::string type = Qualified(domain, function.body.name);
    return {std::pair(type, overload), std::move(function)};
  }

  ArrayReader arrays_;
  int64 parts_ = 0;
};

}  // namespace

Names NamesReadBy(const Node& node) {
  Names names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph) names = Joined(std::move(names), attribute.graph->captured);
  }
  return names;
}

// The first field is the version of the format.
bool IsModel(std::string_view bytes) { return bytes.starts_with('\x08'); }

Model ParseModel(std::string_view bytes, const std::string& file_name, const MappedFile* mapped) {
  Model model{file_name};
  try {
    RefuseStandIns(bytes);
    if (std::ssize(bytes) > kMaxProgramBytes)
      TooLarge("it is over the limit of 2 GiB; save its weights as external data");
    if (!IsModel(bytes)) Fail("{}", bytes.empty() ? "the file is empty" : "this is not an ONNX model");
    Parser(file_name, mapped).ParseModel(bytes, model);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", file_name, error.what()));
  }
  return model;
}

}  // namespace ingot::formats::onnx
