#include "pjrt/ffi.h"

#include <cstdlib>
#include <deque>
#include <list>
#include <nlohmann/json.hpp>

#include "ir/shapes.h"
#include "pjrt/ffi_abi.h"
#include "pjrt/plugin.h"
#include "pjrt/python.h"
#include "runtime/host.h"

namespace ingot::pjrt {
namespace ffi {

struct Error {
  int code;
  std::string message;
};

struct Future {
  CompletionPtr completion = std::make_shared<Completion>();
};

using State = std::shared_ptr<void>;

struct Invocation {
  std::array<State, kStages> states;
  int64 run;
  int64 device;
};

namespace {

Status StatusOf(Error* error) {
  const std::unique_ptr<Error> owned(error);
  if (!owned) return {};
  for (const auto& [ours, theirs] : kErrorCodes) {
    if (static_cast<int>(theirs) == error->code) return {ours, error->message};
  }
  return {StatusCode::kInternal, error->message};
}

template <class Arguments, class Service>
void Serve(Api& api, Service /*stateless*/) {
  api.slots[Arguments::kSlot] = [](void* arguments) -> Error* {
    const Status status = Guard([&] { Service()(*static_cast<Arguments*>(arguments)); });
    return status.ok() ? nullptr : new Error{static_cast<int>(ErrorCode::kInternal), status.message()};
  };
}

// The one who waits frees the future as soon as it is finished.
void Finish(const Future& future, Error* error) { CompletionPtr(future.completion)->Finish(StatusOf(error)); }

Api MakeServices() {
  Api api{{}, {sizeof(Head) + 2 * sizeof(int), nullptr}, 0, 6, nullptr, {}};
  api.slots.fill([](void*) {
    return new Error{static_cast<int>(ErrorCode::kUnimplemented), "Ingot does not offer this part of XLA's FFI"};
  });
  api.slots[CreateError::kSlot] = [](void* arguments) {
    const auto& call = *static_cast<CreateError*>(arguments);
    return new Error{call.code, call.message};
  };
  Serve<DescribeError>(api, [](auto& call) {
    call.message = call.error->message.c_str();
    if (call.struct_size > sizeof(Head) + 2 * sizeof(void*)) call.code = call.error->code;
  });
  Serve<DestroyError>(api, [](auto& call) { delete call.error; });
  Serve<SetState>(api, [](auto& call) {
    void (*deleter)(void*) = python_hooks.load()->find_deleter(call.type);
    call.invocation->states.at(static_cast<int>(call.stage)) = State(
        call.state, deleter != nullptr ? deleter : [](void*) {});
  });
  Serve<GetState>(api, [](auto& call) {
    call.state = call.invocation->states.at(static_cast<int>(call.stage)).get();
    if (call.state == nullptr) Fail("the handler asks for a state that it has not set");
  });
  Serve<AllocateScratch>(api, [](auto& call) {
    if (posix_memalign(&call.data, std::max(call.alignment, sizeof(void*)), call.size) != 0) throw std::bad_alloc();
  });
  Serve<FreeScratch>(api, [](auto& call) { std::free(call.data); });
  Serve<ScheduleTask>(api, [](auto& call) { call.task(call.data); });
  Serve<CountThreads>(api, [](auto& call) { *call.count = 1; });
  Serve<CreateFuture>(api, [](auto& call) { call.future = new Future; });
  Serve<FinishFuture>(api, [](auto& call) { Finish(*call.future, nullptr); });
  Serve<FailFuture>(api, [](auto& call) { Finish(*call.future, call.error); });
  Serve<GetRunId>(api, [](auto& call) { call.id = call.invocation->run; });
  Serve<GetDevice>(api, [](auto& call) { call.number = static_cast<int32>(call.invocation->device); });
  return api;
}

int DataTypeOf(PrimitiveType type) {
  const auto* found = std::ranges::find(kDataTypes, type);
  if (found == kDataTypes.end()) Unsupported("a handler cannot be given the type {}", InfoOf(type).name);
  return static_cast<int>(found - kDataTypes.begin());
}

// Owns what an Attributes points to. The names are sorted, as handlers expect.
class Dictionary {
 public:
  explicit Dictionary(const nlohmann::json& settings) {
    for (const auto& [name, value] : settings.items()) {
      names_.push_back(&texts_.emplace_back(TextOf(Keep(name))));
      if (value.is_object()) {
        Add(AttributeKind::kDictionary, &inner_.emplace_back(value).attributes());
        continue;
      }
      const auto type = value.at(1).get<PrimitiveType>();
      const auto bytes = value.at(2).get<std::vector<unsigned char>>();
      const std::string& data = Keep({bytes.begin(), bytes.end()});
      if (value[0] == "string") {
        Add(AttributeKind::kString, &texts_.emplace_back(TextOf(data)));
      } else if (value[0] == "scalar") {
        Add(AttributeKind::kScalar, &scalars_.emplace_back(ScalarAttribute{DataTypeOf(type), data.data()}));
      } else {
        Add(AttributeKind::kArray,
            &arrays_.emplace_back(ArrayAttribute{DataTypeOf(type), data.size() / ByteWidth(type), data.data()}));
      }
    }
    attributes_ = {{}, std::ssize(kinds_), kinds_.data(), names_.data(), values_.data()};
  }

  const Attributes& attributes() const { return attributes_; }

 private:
  const std::string& Keep(std::string bytes) { return bytes_.emplace_back(std::move(bytes)); }
  void Add(AttributeKind kind, const void* value) {
    kinds_.push_back(kind);
    values_.push_back(value);
  }

  std::deque<std::string> bytes_;
  std::deque<Text> texts_;
  std::deque<ScalarAttribute> scalars_;
  std::deque<ArrayAttribute> arrays_;
  std::list<Dictionary> inner_;
  std::vector<AttributeKind> kinds_;
  std::vector<const Text*> names_;
  std::vector<const void*> values_;
  Attributes attributes_{};
};

// Owns what an Arrays points to. A token has a place in the list, but no memory.
class ArrayList {
 public:
  ArrayList(std::span<const Shape> shapes, const void* const* data) {
    for (const Shape& shape : shapes) Add(shape, data);
    for (Array& array : arrays_) pointers_.push_back(&array);
    kinds_.assign(arrays_.size(), kBufferKind);
  }

  Arrays arrays() const { return {{}, std::ssize(arrays_), kinds_.data(), pointers_.data()}; }

 private:
  void Add(const Shape& shape, const void* const*& data) {
    if (!shape.is_tuple()) {
      void* memory = data != nullptr ? const_cast<void*>(*data++) : nullptr;
      arrays_.push_back({{}, DataTypeOf(shape.element_type()), memory, shape.rank(), shape.dimensions().data()});
    } else if (shape.tuple_shapes().empty()) {
      arrays_.push_back({{}, kTokenType, nullptr, 0, nullptr});
    }
    for (const Shape& part : shape.tuple_shapes()) Add(part, data);
  }

  std::vector<Array> arrays_;
  std::vector<Array*> pointers_;
  std::vector<int> kinds_;
};

}  // namespace
}  // namespace ffi

class ForeignCall::Bound {
 public:
  explicit Bound(const ir::HostCallSite& given) : site(given), settings_(nlohmann::json::parse(given.config)) {
    const PythonHooks* python = python_hooks;
    if (python != nullptr) python->find_handlers(site.name.c_str(), reinterpret_cast<void**>(handlers_.data()));
    if (handlers_.back() == nullptr) {
      throw Error(StatusCode::kNotFound,
                  fmt::format("No FFI handler registered for {} on the platform 'ingot' or 'cpu'", Excerpt(site.name)));
    }
    Invoke(ffi::ExecutionStage::kInstantiate, instantiated, nullptr, nullptr);
  }

  void Invoke(ffi::ExecutionStage stage, ffi::Invocation& invocation, const void* const* operands,
              void* const* results) const {
    static const ffi::Api api = ffi::MakeServices();
    const ffi::Handler handler = handlers_[static_cast<int>(stage)];
    if (handler == nullptr) return;
    const ffi::ArrayList inputs(site.operand_shapes, operands);
    const Shape& result = site.result_shape;
    const ffi::ArrayList outputs(
        result.is_tuple() ? std::span<const Shape>(result.tuple_shapes()) : std::span(&result, 1), results);
    ffi::Frame frame{{sizeof frame - sizeof(void*), nullptr},
                     &api,
                     &invocation,
                     stage,
                     inputs.arrays(),
                     outputs.arrays(),
                     settings_.attributes(),
                     nullptr};
    Status status = ffi::StatusOf(handler(&frame));
    if (const std::unique_ptr<ffi::Future> future(frame.future); future) status = future->completion->Wait();
    if (!status.ok()) throw Error(status.code(), status.message());
  }

  const ir::HostCallSite site;
  ffi::Invocation instantiated = {};

 private:
  ffi::Dictionary settings_;
  std::array<ffi::Handler, ffi::kStages> handlers_ = {};
};

ForeignCall::ForeignCall(const ir::HostCallSite& site) : bound_(std::make_unique<Bound>(site)) {}
ForeignCall::~ForeignCall() = default;

bool ForeignCall::Serves(const ir::HostCallSite& site) const {
  const ir::HostCallSite& own = bound_->site;
  return own.name == site.name && own.config == site.config && own.operand_shapes == site.operand_shapes &&
         own.result_shape == site.result_shape;
}

void ForeignCall::Call(const ir::HostCallSite& site, const void* const* operands, void* const* results, int64 run,
                       int64 device) const {
  const std::vector<const void*> aliased = runtime::InResultsMemory(site, operands, results);
  ffi::Invocation invocation{bound_->instantiated.states, run, device};
  for (const ffi::ExecutionStage stage :
       {ffi::ExecutionStage::kPrepare, ffi::ExecutionStage::kInitialize, ffi::ExecutionStage::kExecute})
    bound_->Invoke(stage, invocation, aliased.empty() ? operands : aliased.data(), results);
}

}  // namespace ingot::pjrt
