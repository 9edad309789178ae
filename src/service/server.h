// The server's end, over gRPC.
#pragma once

#include "service/settings.h"

namespace ingot::service {

// Prints the address, serves until SIGTERM or SIGINT, lets the calls under way finish, and ends the process. It must be
// called before any thread is started. Throws if it cannot listen, or may not.
[[noreturn]] void Serve(const Settings& settings);

}  // namespace ingot::service
