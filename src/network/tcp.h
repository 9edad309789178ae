// A runtime::Network over TCP, with one connection between each two processes.
#pragma once

#include "runtime/network.h"

namespace ingot::network {

// Every process calls it. It returns once this one is connected to all the others.
std::unique_ptr<runtime::Network> ConnectByTcp(const runtime::NetworkSettings& settings);

}  // namespace ingot::network
