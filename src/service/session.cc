#include "service/session.h"

#include <sys/random.h>

#include "driver/prepare.h"
#include "service/session_host.h"

namespace ingot::service {
namespace {

[[noreturn]] void ThrowUnknown(const char* kind) {
  throw Error(StatusCode::kNotFound, fmt::format("this session has no {} with that handle", kind));
}

}  // namespace

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  Require(getentropy(bytes.data(), count) == 0, "the system gave no random numbers");
  return bytes;
}

Session::Session(const Settings& settings, std::shared_ptr<Quota> all_memory, int64 number)
    : settings_(settings),
      number_(number),
      memory_(std::make_shared<Quota>(settings.client_bytes, "bytes for one client (--client-memory)",
                                      std::move(all_memory))),
      work_(std::make_shared<Quota>(settings.calls_per_client, "at once for one client (--client-calls)")),
      transfers_(std::make_shared<Quota>(settings.calls_per_client, "at once for one client (--client-calls)")) {}

Handle Session::Keep(ProgramPtr program) {
  Share share(memory_, program->bytes, "the program");
  return Add({nullptr, std::move(program), std::move(share)});
}

Handle Session::Add(Held held) {
  const std::lock_guard lock(mutex_);
  Handle handle = 0;
  while (handle == 0 || held_.contains(handle))
    RandomBytes(sizeof handle).copy(reinterpret_cast<char*>(&handle), sizeof handle);
  held_.emplace(handle, std::move(held));
  return handle;
}

ValuePtr Session::FindValue(Handle handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(handle);
  if (found == held_.end() || !found->second.value) ThrowUnknown("value");
  return found->second.value;
}

ProgramPtr Session::FindProgram(Handle handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(handle);
  if (found == held_.end() || !found->second.program) ThrowUnknown("program");
  return found->second.program;
}

void Session::Release(Handle handle) {
  const std::lock_guard lock(mutex_);
  held_.erase(handle);
}

ValuePtr Session::Execute(const Program& program, const std::vector<ValuePtr>& arguments, uint64 seed,
                          const CancelFlag& cancel, std::string& traces) {
  const driver::CompiledGraph& code = program.code;
  const std::vector<Shape>& parameters = code.parameter_shapes();
  if (!std::ranges::equal(arguments, parameters, {},
                          [](const ValuePtr& value) -> const Shape& { return value->shape; })) {
    std::vector<Shape> shapes;
    for (const ValuePtr& argument : arguments) shapes.push_back(argument->shape);
    driver::CheckArguments(code.graph(), shapes);
    Fail("the program was compiled for arguments in other layouts");
  }
  std::vector<const void*> inputs;
  for (const ValuePtr& argument : arguments) {
    for (const runtime::Allocation& array : argument->arrays) inputs.push_back(array.data());
  }
  const auto result = std::make_shared<Value>(code.result_shape(), memory_, "the result");
  const Share scratch(memory_, code.program().scratch_bytes(), "the program's scratch");
  SessionHost host(settings_, *this, cancel, traces);
  result->arrays = code.RunOnDevice(std::move(inputs), seed, &host);
  return result;
}

}  // namespace ingot::service
