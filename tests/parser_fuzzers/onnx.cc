#include "formats/onnx/reader.h"
#include "target.h"

void ingot::testing::Parse(std::string_view input) {
  const formats::onnx::Model model = formats::onnx::ParseModel(input, "");
  formats::onnx::Specialization specialization{.answers = std::vector<Literal>()};
  for (const formats::onnx::Port& port : model.graph.inputs) {
    for (size_t d = 0; port.axes && d < port.axes->size(); ++d) {
      const auto& [size, name] = (*port.axes)[d];
      if (size < 0) specialization.axes[name.empty() ? fmt::format("{}.{}", port.name, d) : name] = 2;
    }
  }
  // Questions are answered with small numbers that follow from the input.
  for (formats::onnx::Reading reading; (reading = Read(model, specialization)).is_question;) {
    if (specialization.answers->size() == 8) return;
    Literal& answer = specialization.answers->emplace_back(AllocateLiteral(reading.program.graph->results()[0]->shape));
    const PrimitiveType type = answer.shape().element_type();
    for (int64 i = 0; i < ElementCount(answer.shape()); ++i)
      SetElementBits(answer, i, ElementBits(ScalarLiteral(type, static_cast<double>((input.size() + i) % 5) - 1), 0));
  }
}
