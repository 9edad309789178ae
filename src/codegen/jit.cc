#include "codegen/jit.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/BLAKE3.h>

#include "base/error.h"
#include "codegen/llvm_versions.h"

namespace ingot::codegen {
namespace {

void Check(llvm::Error error) {
  if (error) InternalError("cannot load generated code: " + llvm::toString(std::move(error)));
}

template <class T>
T Checked(llvm::Expected<T> value) {
  Check(value.takeError());
  return std::move(*value);
}

}  // namespace

struct LoadedCode::Session {
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { llvm::consumeError(orc.endSession()); }

  llvm::orc::ExecutionSession orc{Checked(
      llvm::orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<llvm::orc::InPlaceTaskDispatcher>()))};
  llvm::orc::ObjectLinkingLayer linker{orc};
  llvm::orc::JITDylib& library = orc.createBareJITDylib("ingot");
};

LoadedCode::LoadedCode(const std::vector<std::string_view>& objects, const std::map<std::string, const void*>& symbols)
    : session_(std::make_unique<Session>()) {
  llvm::orc::JITDylib& library = session_->library;
  // Generated code may call memcpy and a few functions of libm.
  library.addGenerator(Checked(llvm::orc::DynamicLibrarySearchGenerator::GetForCurrentProcess('\0')));
  llvm::orc::SymbolMap given;
  for (const auto& [name, address] : symbols)
    given[session_->orc.intern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
  if (!given.empty()) Check(library.define(llvm::orc::absoluteSymbols(std::move(given))));
  for (const std::string_view object : objects)
    Check(session_->linker.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
}

void* LoadedCode::AddressOf(const std::string& name) const {
  return Checked(session_->orc.lookup({&session_->library}, name)).getAddress().toPtr<void*>();
}

std::string Digest(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<20>(llvm::arrayRefFromStringRef(bytes)));
}

LoadedCode::~LoadedCode() = default;

}  // namespace ingot::codegen
