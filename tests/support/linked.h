// Back ends that compile ahead of time for Options::target, link the object with tests/aot/driver.c, and run that as a
// process: natively, under qemu-user or under Node.
#pragma once

namespace ingot::testing {

inline constexpr const char* kLinked = "linked";
// The same, with every argument but the first frozen in as a weight.
inline constexpr const char* kFrozen = "frozen";

void RegisterLinkedBackends();

}  // namespace ingot::testing
