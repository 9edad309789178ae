// How the processes of jax.distributed find each other.
#pragma once

#include "pjrt/abi.h"
#include "runtime/network.h"

namespace ingot::pjrt {

// The store works only while the call lasts. The address is empty unless the user has chosen Ingot as a platform.
runtime::NetworkSettings SettingsOf(const Client_Create& call);

// To all the other processes.
std::unique_ptr<runtime::Network> Connect(const runtime::NetworkSettings& settings);

}  // namespace ingot::pjrt
