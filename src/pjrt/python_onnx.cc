// The C functions behind python/ingot/onnx.py.
#include <nlohmann/json.hpp>

#include "formats/array_text.h"
#include "formats/onnx/monotone.h"
#include "formats/onnx/reader.h"
#include "pjrt/messages.h"
#include "runtime/host.h"

namespace ingot::pjrt {
namespace {

namespace onnx = formats::onnx;
using Json = nlohmann::json;

const char* KeepJson(const Json& value) { return Keep(value.dump(-1, ' ', true, Json::error_handler_t::replace)); }

Json PortsAsJson(const std::vector<onnx::Port>& ports, const onnx::Graph& graph) {
  Json list = Json::array();
  for (const onnx::Port& port : ports) {
    Json shape = Json::array();
    for (const onnx::Port::Axis& axis : port.axes.value_or(std::vector<onnx::Port::Axis>()))
      shape.push_back(axis.size >= 0 ? Json(axis.size) : axis.name.empty() ? Json() : Json(axis.name));
    std::string element;
    if (!Guard([&] { element = InfoOf(onnx::ElementType(port.element_type)).name; }).ok()) element.clear();
    list.push_back({{"name", port.name},
                    {"type", TypeName(port)},
                    {"shape", shape},
                    {"element", element},
                    {"has_default", graph.initializers.contains(port.name)}});
  }
  return list;
}

Shape ShapeFromText(const char* text) {
  formats::Scanner in(text, "an input");
  return formats::ParseHloShape(in);
}

}  // namespace

extern "C" {

// Without `bytes`, the file is read.
INGOT_API const char* ingot_onnx_open(const char* bytes, size_t size, const char* file_name, onnx::Model** model,
                                      const char** description) {
  return MessageOf(Guard([&] {
    std::optional<formats::MappedFile> file;
    if (bytes == nullptr) file.emplace(file_name);
    auto read = std::make_unique<onnx::Model>(file ? onnx::ParseModel(file->bytes(), file_name, &*file)
                                                   : onnx::ParseModel({bytes, size}, file_name));
    CheckOperators(*read);
    const onnx::Graph& graph = read->graph;
    const Json about = {{"producer_name", read->producer}, {"graph_name", graph.name},
                        {"domain", read->domain},          {"description", read->description},
                        {"version", read->version},        {"custom_metadata_map", read->metadata}};
    *description = KeepJson({{"inputs", PortsAsJson(graph.inputs, graph)},
                             {"outputs", PortsAsJson(graph.outputs, graph)},
                             {"about", about},
                             {"is_monotone", IsMonotone(*read)}});
    *model = read.release();
  }));
}

INGOT_API void ingot_onnx_free(onnx::Model* model) { delete model; }

// `shapes` has one for each input, or null, and then one for each answer. The forms of the outputs are null for a
// question.
INGOT_API const char* ingot_onnx_read(const onnx::Model* model, const char* const* shapes, const void* const* answers,
                                      size_t answer_count, ir::GraphPtr** graph, const char** forms) {
  return MessageOf(Guard([&] {
    onnx::Specialization specialization{.answers = std::vector<Literal>()};
    for (const onnx::Port& input : model->graph.inputs) {
      if (const char* shape = *shapes++) specialization.inputs[input.name] = ShapeFromText(shape);
    }
    for (size_t i = 0; i < answer_count; ++i)
      specialization.answers->push_back(runtime::ReadArrays(ShapeFromText(shapes[i]), &answers[i]));
    const onnx::Reading reading = Read(*model, specialization);
    *graph = new ir::GraphPtr(reading.program.graph);
    Json list = Json::array();
    for (const onnx::OutputForm& form : reading.outputs) list.push_back({form.kind, form.number});
    *forms = KeepJson(reading.is_question ? Json() : list);
  }));
}

}  // extern "C"

}  // namespace ingot::pjrt
