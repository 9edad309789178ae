#include "pjrt/processes.h"

#include <cstdlib>

#include "base/options.h"
#include "network/tcp.h"
#include "pjrt/plugin.h"

namespace ingot::pjrt {
namespace {

constexpr int kDefaultTimeoutSeconds = 300;
constexpr int kMaxTimeoutSeconds = 1'000'000;

CallbackError make_error = [](ErrorCode, const char* message, size_t size) {
  return new Failure{{StatusCode::kCancelled, {message, size}}};
};

void CheckStore(Failure* returned) {
  if (const std::unique_ptr<Failure> failure{returned})
    throw Error(failure->status.code(), "the processes could not find each other: " + failure->status.message());
}

}  // namespace

runtime::NetworkSettings SettingsOf(const Client_Create& call) {
  runtime::NetworkSettings settings;
  for (const NamedValue& option : std::span(call.create_options.data, call.create_options.size)) {
    const std::string_view name = ViewOf(option.name);
    const bool is_number = option.type == ValueType::kInt64;
    if (name == "node_id" && is_number) settings.process = static_cast<int>(option.data.int64_value);
    if (name == "num_nodes" && is_number) settings.processes = static_cast<int>(option.data.int64_value);
    if (name == "address" && option.type == ValueType::kString)
      settings.address.assign(option.data.string_value, option.value_size);
  }
  if (settings.processes <= 1) return {};  // and then the store's pointers are garbage
  if (const char* name = std::getenv("INGOT_INTERFACE")) settings.interface = name;
  settings.timeout =
      std::chrono::seconds(CountFromEnvironment("INGOT_PEER_TIMEOUT", kDefaultTimeoutSeconds, kMaxTimeoutSeconds));

  // JAX makes its clients again after clear_backends(), and a key can be set only once.
  static std::atomic<int> clients = 0;
  const std::string prefix = fmt::format("ingot/{}/", clients++);
  settings.put = [&call, prefix](const std::string& name, const std::string& value) {
    const std::string key = prefix + name;
    KeyValuePutCallback_Args put{{sizeof put, nullptr}, TextOf(key), TextOf(value), &make_error, call.kv_put_user_arg};
    CheckStore(call.kv_put_callback(&put));
  };
  // Processes may start far apart even when they are then held to a short timeout.
  const std::chrono::milliseconds patience =
      std::max<std::chrono::milliseconds>(settings.timeout, std::chrono::seconds(kDefaultTimeoutSeconds));
  settings.get = [&call, prefix, patience](const std::string& name) {
    const std::string key = prefix + name;
    KeyValueGetCallback_Args get{
        {sizeof get, nullptr}, TextOf(key), static_cast<int>(patience.count()), &make_error, call.kv_get_user_arg};
    CheckStore(call.kv_get_callback(&get));
    std::string value(get.value, get.value_size);
    get.value_deleter_callback(get.value);
    return value;
  };
  return settings;
}

std::unique_ptr<runtime::Network> Connect(const runtime::NetworkSettings& settings) {
  try {
    return network::ConnectByTcp(settings);
  } catch (const std::exception& error) {
    throw Error(StatusCode::kCancelled,
                fmt::format("process {} could not connect to the others from {}; INGOT_INTERFACE names the network "
                            "interface to use ({})",
                            settings.process, settings.interface.empty() ? settings.address : settings.interface,
                            error.what()));
  }
}

}  // namespace ingot::pjrt
