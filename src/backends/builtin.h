// The back ends that this build of Ingot has.
#pragma once

namespace ingot::backends {

// Adds them to driver/registry.h. Every way in calls this first; further calls do nothing.
void RegisterBuiltins();

}  // namespace ingot::backends
