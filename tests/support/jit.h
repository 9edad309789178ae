// Compiles one function of kernel IR for a test.
#pragma once

#include <functional>
#include <memory>

#include "codegen/compile.h"
#include "codegen/jit.h"
#include "kernel/builder.h"

namespace ingot::testing {

class JitFunction {
 public:
  // `cpu` is as in Options. Check DescribeMachine(cpu).runs_here before calling the result.
  JitFunction(std::vector<kernel::Scalar> parameters, const std::function<void(kernel::Builder&)>& body,
              const std::string& cpu = "") {
    const codegen::Machine machine = codegen::DescribeMachine(cpu);
    kernel::Builder builder(machine.target, std::move(parameters));
    body(builder);
    const kernel::Module module{{builder.Finish()}, {"test"}};
    code_ = std::make_unique<codegen::LoadedCode>(std::vector<std::string_view>{CompileToObject(module, machine)},
                                                  std::map<std::string, const void*>());
    entry_ = code_->AddressOf("test");
  }

  template <class... Args>
  int32 operator()(Args... arguments) const {
    return reinterpret_cast<int32 (*)(Args...)>(entry_)(arguments...);
  }

 private:
  std::unique_ptr<codegen::LoadedCode> code_;
  void* entry_;
};

}  // namespace ingot::testing
