#include "formats/mlir/bytecode_parser.h"
#include "formats/program.h"
#include "target.h"

void ingot::testing::Parse(std::string_view input) {
  if (formats::mlir::IsBytecode(input)) formats::ReadDeviceProgram(input, "input");
}
