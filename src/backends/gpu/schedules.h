// The code for each kind of stage. Nothing here depends on the device's API.
#pragma once

#include "backends/gpu/group.h"

namespace ingot::gpu {

void EmitUnrolled(Group& group, const plan::Stage& stage);
void EmitMap(Group& group, const plan::Stage& stage, const Box& box);
void EmitUpdate(Group& group, const plan::Stage& stage);
void EmitButterflies(Group& group, const plan::Stage& stage, const Box& box);
void EmitReduce(Group& group, const plan::Stage& stage, const Box& box);
void EmitScan(Group& group, const plan::Stage& stage, const Box& box);
void EmitContraction(Group& group, const plan::Stage& stage);

// These take several launches.
void EmitSort(Launcher& launcher, const plan::Stage& stage);
void EmitScatter(Launcher& launcher, const plan::Stage& stage);

void EmitKernel(Launcher& launcher, const plan::Kernel& kernel);

}  // namespace ingot::gpu
