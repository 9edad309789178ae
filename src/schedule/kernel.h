// Chooses one kernel's schedule.
#pragma once

#include "schedule/schedule.h"

namespace ingot::schedule {

// `traffic` is what the kernel reads and writes.
KernelSchedule ChooseForKernel(const plan::Step& step, const std::array<target::Traffic, 2>& traffic,
                               const target::Target& target, const target::Target& reference, int64 threads);

// The numbers of threads to try.
Dims ThreadCounts(int64 most);

// For each of the kernel's arrays, the bytes that it touches, as for one slice of a long history.
Dims BytesTouched(const plan::Kernel& kernel, const plan::ArrayTable& arrays);

// In a loop that is one kernel, one group does all of it.
KernelSchedule ChooseForGpu(const plan::Step& step, const target::Target& target, const target::Target& reference,
                            bool is_in_loop);

}  // namespace ingot::schedule
