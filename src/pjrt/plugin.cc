// The entry point, and the calls about errors, events, the client and its one device.
#include "pjrt/plugin.h"

namespace ingot::pjrt {

struct Client {};
struct Device {};
struct Event {};

namespace {

// The version of StableHLO in which JAX is asked to write programs.
constexpr std::array<int64, 3> kStablehloVersion = {1, 13, 0};
constexpr size_t kClaimedSlots = 112;

struct Api {
  Head head;
  Head version_head;
  int major_version;
  int minor_version;
  Slots slots;
};

ErrorCode CodeOf(StatusCode code) {
  switch (code) {
    case StatusCode::kInvalidArgument: return ErrorCode::kInvalidArgument;
    case StatusCode::kNotFound: return ErrorCode::kNotFound;
    case StatusCode::kUnimplemented: return ErrorCode::kUnimplemented;
    case StatusCode::kResourceExhausted: return ErrorCode::kResourceExhausted;
    case StatusCode::kCancelled: return ErrorCode::kCancelled;
    default: return ErrorCode::kInternal;
  }
}

List<NamedValue> Attributes() {
  static const NamedValue version{{sizeof(NamedValue), nullptr},
                                  TextOf("stablehlo_current_version"),
                                  kIntegerList,
                                  {kStablehloVersion.data(), kStablehloVersion.size()}};
  return {&version, 1};
}

Device* DeviceNumbered(int number) {
  if (number != 0) Fail("there is no device {}: Ingot has one", number);
  return Devices().data[0];
}

void DefineBasicCalls(Slots& slots) {
  Define<Error_Destroy>(slots, [](auto& call) { delete call.error; });
  Define<Error_Message>(slots, [](auto& call) { call.message = TextOf(call.error->status.message()); });
  Define<Error_GetCode>(slots, [](auto& call) { call.code = CodeOf(call.error->status.code()); });
  Define<Plugin_Initialize>(slots, [](auto&) {});
  Define<Plugin_Attributes>(slots, [](auto& call) { call.attributes = Attributes(); });
  Define<Event_Destroy>(slots, [](auto&) {});
  Define<Event_IsReady>(slots, [](auto& call) { call.is_ready = true; });
  Define<Event_Error>(slots, [](auto&) {});
  Define<Event_Await>(slots, [](auto&) {});
  Define<Event_OnReady>(slots, [](auto& call) { call.callback(nullptr, call.user_arg); });
}

void DefineClientCalls(Slots& slots) {
  Define<Client_Create>(slots, [](auto& call) { call.client = new Client; });
  Define<Client_Destroy>(slots, [](auto& call) { delete call.client; });
  Define<Client_PlatformName>(slots, [](auto& call) { call.platform_name = TextOf("ingot"); });
  Define<Client_PlatformVersion>(slots, [](auto& call) { call.platform_version = TextOf("Ingot " INGOT_VERSION); });
  Define<Client_ProcessIndex>(slots, [](auto& call) { call.process_index = 0; });
  Define<Client_Devices>(slots, [](auto& call) { call.devices = Devices(); });
  Define<Client_AddressableDevices>(slots, [](auto& call) { call.addressable_devices = Devices(); });
  Define<Client_AddressableMemories>(slots, [](auto& call) { call.addressable_memories = Devices(); });
  Define<Client_LookupDevice>(slots, [](auto& call) { call.device = DeviceNumbered(call.id); });
  Define<Client_LookupAddressableDevice>(
      slots, [](auto& call) { call.addressable_device = DeviceNumbered(call.local_hardware_id); });
  Define<Client_UpdateGlobalProcessInfo>(slots, [](auto&) {});
}

void DefineDeviceCalls(Slots& slots) {
  Define<DeviceDescription_Id>(slots, [](auto& call) { call.id = 0; });
  Define<DeviceDescription_ProcessIndex>(slots, [](auto& call) { call.process_index = 0; });
  Define<DeviceDescription_Attributes>(slots, [](auto& call) {
    call.num_attributes = 0;
    call.attributes = nullptr;
  });
  Define<DeviceDescription_Kind>(slots, [](auto& call) { call.device_kind = TextOf("Ingot CPU"); });
  Define<DeviceDescription_DebugString>(slots, [](auto& call) { call.debug_string = TextOf("ingot:0"); });
  Define<DeviceDescription_ToString>(slots, [](auto& call) { call.to_string = TextOf("IngotDevice(id=0)"); });
  Define<Device_GetDescription>(slots, [](auto& call) { call.device_description = call.device; });
  Define<Device_IsAddressable>(slots, [](auto& call) { call.is_addressable = true; });
  Define<Device_LocalHardwareId>(slots, [](auto& call) { call.local_hardware_id = 0; });
  Define<Device_AddressableMemories>(slots, [](auto& call) { call.memories = Devices(); });
  Define<Device_DefaultMemory>(slots, [](auto& call) { call.memory = call.device; });
  Define<Memory_Id>(slots, [](auto& call) { call.id = 0; });
  Define<Memory_Kind>(slots, [](auto& call) { call.kind = TextOf("device"); });
  Define<Memory_Kind_Id>(slots, [](auto& call) { call.kind_id = 0; });
  Define<Memory_DebugString>(slots, [](auto& call) { call.debug_string = TextOf("ingot:0 memory"); });
  Define<Memory_ToString>(slots, [](auto& call) { call.to_string = TextOf("IngotMemory(id=0)"); });
  Define<Memory_AddressableByDevices>(slots, [](auto& call) { call.devices = Devices(); });
}

Api MakeApi() {
  Api api{{offsetof(Api, slots) + kClaimedSlots * sizeof(void*), nullptr},
          {sizeof(Head) + 2 * sizeof(int), nullptr},
          0,
          67,
          {}};
  api.slots.fill([](void*) { return new Failure{{StatusCode::kUnimplemented, "Ingot does not have this PJRT call"}}; });
  DefineBasicCalls(api.slots);
  DefineClientCalls(api.slots);
  DefineDeviceCalls(api.slots);
  DefineBufferCalls(api.slots);
  DefineExecutableCalls(api.slots);
  return api;
}

}  // namespace

Event* ReadyEvent() {
  static Event event;
  return &event;
}

List<Device*> Devices() {
  static Device device;
  static Device* const pointer = &device;
  return {&pointer, 1};
}

extern "C" INGOT_API const void* GetPjrtApi() {
  static const Api api = MakeApi();
  return &api;
}

}  // namespace ingot::pjrt
