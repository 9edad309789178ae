// Reads a program in any of its formats, which is recognized by its content.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/device_program.h"

namespace ingot::formats {

// What becomes of a custom call that Ingot does not know. Only an application that links the program can supply it.
enum class CustomCalls : std::uint8_t {
  kRefuse,
  kKeep,
  kFfi,  // kept if it is for XLA's typed interface, with the settings that formats/mlir/ffi_settings.h describes
};

namespace mlir {
struct Module;
}
namespace onnx {
struct Model;
}

// A program that is parsed once, and can then be read at any sizes, by one thread at a time.
class ParsedProgram {
 public:
  ParsedProgram(std::string_view text, std::string file_name, std::string entry = "",
                CustomCalls calls = CustomCalls::kRefuse);

  // Those of a StableHLO program, if any of them has an open size.
  std::vector<ir::ParameterInfo> OpenParameters() const;
  // For one device.
  DeviceProgram Read(const GivenSizes& sizes = {}) const;

 private:
  std::string file_name_;
  std::string entry_;
  CustomCalls calls_;
  // One of these.
  std::shared_ptr<const mlir::Module> module_;
  std::shared_ptr<const onnx::Model> model_;
  DeviceProgram fixed_;
};

// `file_name` is for messages and locations. Without `entry`, the program's own entry is taken.
ir::GraphPtr ReadProgram(std::string_view text, const std::string& file_name, const std::string& entry = "",
                         CustomCalls calls = CustomCalls::kRefuse);

// The same, with what it says about its arguments and results.
DeviceProgram ReadWithSignature(std::string_view text, const std::string& file_name, const std::string& entry = "",
                                CustomCalls calls = CustomCalls::kRefuse, const AxisSizes& axes = {});

// The same, but the program may be for several devices.
DeviceProgram ReadDeviceProgram(std::string_view text, const std::string& file_name, const std::string& entry = "",
                                CustomCalls calls = CustomCalls::kRefuse);

// The test functions of a self-checking StableHLO program, from all its parts (separated by "// -----" lines), with
// their constants kept opaque. See formats/checks.h.
std::vector<ir::GraphPtr> ReadTests(std::string_view text, const std::string& file_name);

}  // namespace ingot::formats
