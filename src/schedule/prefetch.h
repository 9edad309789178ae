// Asks early for memory that the processor would not see coming.
#pragma once

#include "schedule/setting.h"

namespace ingot::schedule {

std::vector<Prefetch> ChoosePrefetches(const Setting& setting, const Nest& nest);

// A pipeline's cheap stages wait for memory, and its most expensive one for arithmetic. So that one fetches for all.
void PrefetchAcrossStages(const plan::Step& step, const target::Hardware& hardware, std::vector<StageSchedule>& stages);

}  // namespace ingot::schedule
