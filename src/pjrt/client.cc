#include "pjrt/client.h"

#include "backends/builtin.h"
#include "base/limits.h"
#include "base/machine.h"
#include "driver/registry.h"
#include "ingot/version.h"
#include "pjrt/processes.h"
#include "pjrt/seeds.h"

namespace ingot::pjrt {
namespace {

class CountedAllocation : public runtime::Allocation {
 public:
  CountedAllocation(const Device& device, int64 bytes, std::string_view what)
      : Allocation(bytes, what, device.client.memory()), usage_(device.usage) {
    const int64 now = usage_->bytes += bytes;
    if (now > usage_->peak.load(std::memory_order_relaxed)) usage_->peak = now;
  }
  CountedAllocation(const CountedAllocation&) = delete;
  CountedAllocation& operator=(const CountedAllocation&) = delete;
  ~CountedAllocation() { usage_->bytes -= size(); }

 private:
  std::shared_ptr<Device::Usage> usage_;
};

Device* LocalDevice(const Client& client, int number) {
  if (number < 0 || number >= std::ssize(client.local_devices())) Fail("this process has no device {}", number);
  return client.local_devices()[number];
}

// What JAX's own settings say of its CPU platform.
int CpuDevicesAskedFor(const Client_Create& call) {
  for (const NamedValue& option : std::span(call.create_options.data, call.create_options.size)) {
    if (ViewOf(option.name) != "cpu_devices" || option.type != ValueType::kInt64) continue;
    if (option.data.int64_value > kMaxThreads)
      Fail("{} devices are more than the limit of {}", option.data.int64_value, kMaxThreads);
    return static_cast<int>(std::max<int64>(option.data.int64_value, 1));
  }
  return 1;
}

void AssignInOrder(const Client_DefaultDeviceAssignment& call) {
  const int64 count = int64{call.num_replicas} * call.num_partitions;
  if (count < 1 || static_cast<size_t>(count) > call.default_assignment_size)
    Fail("there is no room for {} devices", count);
  for (int64 i = 0; i < count; ++i) call.default_assignment[i] = call.client->DeviceWithId(i).id;
}

void ReportUsage(Device_MemoryStats& call) {
  if (!call.device->is_local()) Unsupported("{} belongs to another process", call.device->name);
  ClearOutputs(call);
  call.bytes_in_use = call.device->usage->bytes;
  call.peak_bytes_in_use = call.device->usage->peak;
  call.peak_bytes_in_use_is_set = true;
}

void DefineDeviceCalls(Slots& slots) {
  Define<DeviceDescription_Id>(slots, [](auto& call) { call.id = call.device_description->id; });
  Define<DeviceDescription_ProcessIndex>(slots,
                                         [](auto& call) { call.process_index = call.device_description->process; });
  Define<DeviceDescription_Attributes>(slots, [](auto& call) {
    call.num_attributes = 0;
    call.attributes = nullptr;
  });
  Define<DeviceDescription_Kind>(
      slots, [](auto& call) { call.device_kind = TextOf(call.device_description->client.device_kind()); });
  Define<DeviceDescription_DebugString>(slots,
                                        [](auto& call) { call.debug_string = TextOf(call.device_description->name); });
  Define<DeviceDescription_ToString>(slots,
                                     [](auto& call) { call.to_string = TextOf(call.device_description->description); });
  Define<Device_GetDescription>(slots, [](auto& call) { call.device_description = call.device; });
  Define<Device_IsAddressable>(slots, [](auto& call) { call.is_addressable = call.device->is_local(); });
  Define<Device_LocalHardwareId>(slots, [](auto& call) { call.local_hardware_id = call.device->local_id; });
  Define<Device_AddressableMemories>(slots, [](auto& call) { call.memories = ListOf(call.device->memories); });
  Define<Device_DefaultMemory>(slots, [](auto& call) { call.memory = call.device->memories[0]; });
  Define<Device_MemoryStats>(slots, [](auto& call) { ReportUsage(call); });
  Define<Memory_Id>(slots, [](auto& call) {
    call.id = call.memory->device.id * static_cast<int>(kMemoryKinds.size()) + call.memory->kind;
  });
  Define<Memory_Kind>(slots, [](auto& call) { call.kind = TextOf(kMemoryKinds[call.memory->kind]); });
  Define<Memory_Kind_Id>(slots, [](auto& call) { call.kind_id = call.memory->kind; });
  Define<Memory_DebugString>(slots, [](auto& call) { call.debug_string = TextOf(call.memory->device.name); });
  Define<Memory_ToString>(slots, [](auto& call) { call.to_string = TextOf(call.memory->device.name); });
  Define<Memory_AddressableByDevices>(slots, [](auto& call) { call.devices = {&call.memory->device.self, 1}; });
}

}  // namespace

Device::Device(const Client& owner, int global_id, int process_index, int local_number)
    : client(owner),
      id(global_id),
      process(process_index),
      local_id(local_number),
      name(fmt::format("ingot:{}", id)),
      description(fmt::format("IngotDevice(id={})", id)),
      queue(local_number) {}

SharedMemory Device::Allocate(int64 bytes, std::string_view what) const {
  return std::make_shared<const CountedAllocation>(*this, bytes, what);
}

Client::Client(const Client_Create& call) : backend_(Options::FromEnvironment().backend) {
  backends::RegisterBuiltins();
  memory_ = &driver::FindBackend(backend_).memory();
  device_kind_ = "Ingot " + backend_;
  const int count =
      CountFromEnvironment("INGOT_DEVICES", memory_->is_host() ? CpuDevicesAskedFor(call) : 1, kMaxThreads);
  if (count > 1 && !memory_->is_host())
    Unsupported("INGOT_DEVICES is {}, but the back end '{}' has one device", count, backend_);

  const runtime::NetworkSettings settings = SettingsOf(call);
  process_ = settings.process;
  const bool connects = !settings.address.empty();
  if (connects) settings.put(fmt::format("devices/{}", process_), std::to_string(count));
  for (int process = 0; process < settings.processes; ++process) {
    const int theirs = connects ? std::stoi(settings.get(fmt::format("devices/{}", process))) : count;
    for (int number = 0; number < theirs; ++number) {
      Device& device =
          storage_.emplace_back(*this, static_cast<int>(devices_.size()), process, process == process_ ? number : -1);
      devices_.push_back(&device);
      if (!device.is_local()) continue;
      local_devices_.push_back(&device);
      local_memories_.insert(local_memories_.end(), device.memories.begin(), device.memories.end());
    }
  }
  if (!connects) return;
  if (process_ == 0) settings.put("seed", std::to_string(SeedFromEnvironment()));
  SetFirstSeed(std::stoull(settings.get("seed")));
  network_ = Connect(settings);
}

Device& Client::DeviceWithId(int64 id) const {
  if (id < 0 || id >= std::ssize(devices_))
    Fail("there is no device {}: Ingot has {}, as INGOT_DEVICES or jax_num_cpu_devices says", id, devices_.size());
  return *devices_[id];
}

Options Client::CompileOptions() const {
  Options options = Options::FromEnvironment();
  options.backend = backend_;
  const int count = static_cast<int>(local_devices_.size());
  if (options.threads == 0 && count > 1) options.threads = std::max(1, DefaultThreadCount() / count);
  return options;
}

runtime::Network& Client::network() const {
  if (!network_) Fail("Ingot connects its processes only if JAX_PLATFORMS names it: set JAX_PLATFORMS=ingot,cpu");
  return *network_;
}

void DefineClientCalls(Slots& slots) {
  Define<Client_Create>(slots, [](auto& call) { call.client = new Client(call); });
  Define<Client_Destroy>(slots, [](auto& call) { delete call.client; });
  Define<Client_PlatformName>(slots, [](auto& call) { call.platform_name = TextOf("ingot"); });
  Define<Client_PlatformVersion>(slots, [](auto& call) { call.platform_version = TextOf("Ingot " INGOT_VERSION); });
  Define<Client_ProcessIndex>(slots, [](auto& call) { call.process_index = call.client->process(); });
  Define<Client_Devices>(slots, [](auto& call) { call.devices = ListOf(call.client->devices()); });
  Define<Client_AddressableDevices>(
      slots, [](auto& call) { call.addressable_devices = ListOf(call.client->local_devices()); });
  Define<Client_AddressableMemories>(
      slots, [](auto& call) { call.addressable_memories = ListOf(call.client->local_memories()); });
  Define<Client_LookupDevice>(slots, [](auto& call) { call.device = &call.client->DeviceWithId(call.id); });
  Define<Client_LookupAddressableDevice>(
      slots, [](auto& call) { call.addressable_device = LocalDevice(*call.client, call.local_hardware_id); });
  Define<Client_DefaultDeviceAssignment>(slots, [](auto& call) { AssignInOrder(call); });
  Define<Client_UpdateGlobalProcessInfo>(slots, [](auto&) {});
  DefineDeviceCalls(slots);
}

}  // namespace ingot::pjrt
