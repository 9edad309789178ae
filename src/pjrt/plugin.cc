// The entry point, and the calls about errors and events.
#include "pjrt/plugin.h"

namespace ingot::pjrt {

namespace {

// The newest version of StableHLO in which JAX may write programs.
constexpr std::array<int64, 3> kStablehloVersion = {1, 27, 4};
constexpr size_t kClaimedSlots = 112;

struct Api {
  Head head;
  Head version_head;
  int major_version;
  int minor_version;
  Slots slots;
};

ErrorCode CodeOf(StatusCode code) {
  for (const auto& [ours, theirs] : kErrorCodes) {
    if (ours == code) return theirs;
  }
  return ErrorCode::kInternal;
}

List<NamedValue> Attributes() {
  static const NamedValue version{{sizeof(NamedValue), nullptr},
                                  TextOf("stablehlo_current_version"),
                                  ValueType::kInt64List,
                                  {.int64_array_value = kStablehloVersion.data()},
                                  kStablehloVersion.size()};
  return {&version, 1};
}

Failure* FailureOf(const Status& status) { return status.ok() ? nullptr : new Failure{status}; }
Failure* Await(const Event& event) { return event.completion ? FailureOf(event.completion->Wait()) : nullptr; }

void OnReady(const Event_OnReady& call) {
  if (!call.event->completion) return call.callback(nullptr, call.user_arg);
  call.event->completion->Then([callback = call.callback, argument = call.user_arg](const Status& status) {
    callback(FailureOf(status), argument);
  });
}

void DefineBasicCalls(Slots& slots) {
  Define<Error_Destroy>(slots, [](auto& call) { delete call.error; });
  Define<Error_Message>(slots, [](auto& call) { call.message = TextOf(call.error->status.message()); });
  Define<Error_GetCode>(slots, [](auto& call) { call.code = CodeOf(call.error->status.code()); });
  Define<Plugin_Initialize>(slots, [](auto&) {});
  Define<Plugin_Attributes>(slots, [](auto& call) { call.attributes = Attributes(); });
  Define<Event_Destroy>(slots, [](auto& call) { delete call.event; });
  Define<Event_IsReady>(slots,
                        [](auto& call) { call.is_ready = !call.event->completion || call.event->completion->done(); });
  Define<Event_Error>(slots, [](auto& call) { return Await(*call.event); });
  Define<Event_Await>(slots, [](auto& call) { return Await(*call.event); });
  Define<Event_OnReady>(slots, [](auto& call) { OnReady(call); });
}

Api MakeApi() {
  Api api{{offsetof(Api, slots) + kClaimedSlots * sizeof(void*),
           const_cast<Extension*>(LayoutsExtension(ProfilerExtension(nullptr)))},
          {sizeof(Head) + 2 * sizeof(int), nullptr},
          0,
          67,
          {}};
  api.slots.fill([](void*) { return new Failure{{StatusCode::kUnimplemented, "Ingot does not have this PJRT call"}}; });
  DefineBasicCalls(api.slots);
  DefineClientCalls(api.slots);
  DefineBufferCalls(api.slots);
  DefineExecutableCalls(api.slots);
  return api;
}

}  // namespace

extern "C" INGOT_API const void* GetPjrtApi() {
  static const Api api = MakeApi();
  return &api;
}

}  // namespace ingot::pjrt
