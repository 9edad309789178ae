// The code for each kind of stage. Nothing here depends on the device's API.
#pragma once

#include "backends/emit/points.h"
#include "backends/emit/steps.h"
#include "backends/gpu/group.h"
#include "schedule/schedule.h"

namespace ingot::gpu {

void EmitUnrolled(Group& group, const plan::Stage& stage);
void EmitMap(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupMap& map);
void EmitUpdate(Group& group, const plan::Stage& stage, const schedule::GroupMap& map);
void EmitButterflies(Group& group, const plan::Stage& stage, const Box& box);
void EmitReduce(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupLines& sharing);
void EmitScan(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupLines& sharing);
void EmitContraction(Group& group, const plan::Stage& stage, const schedule::GroupTiling& tiling);

// The maps of a contraction whose products, of this type, are in memory.
void EmitMapsOf(Group& group, const plan::Stage& stage, const MemRef& products, PrimitiveType type, int run);

// These have launches of their own.
void EmitMatrixProduct(Launcher& launcher, const plan::Stage& stage, const schedule::MatrixTiling& tiling);
void EmitStream(Launcher& launcher, const plan::Stage& stage, const schedule::StreamTiling& tiling);
void EmitChainedScan(Launcher& launcher, const plan::Stage& stage, const schedule::GroupLines& sharing);
void EmitSort(Launcher& launcher, const plan::Stage& stage, schedule::Ordering method);
void EmitTopK(Launcher& launcher, const plan::Stage& stage);
void EmitScatter(Launcher& launcher, const plan::Stage& stage, const schedule::GroupScatter& form);

// A kernel that has none of those, or a pipeline's full or short steps.
void EmitStages(Group& group, const schedule::KernelSchedule& schedule, emit::Steps which = emit::Steps::kAll);
// The same by one thread.
void EmitSerially(Group& group, const plan::Kernel& kernel);
// All but what the library does.
void EmitKernel(Launcher& launcher, const schedule::KernelSchedule& schedule);

// One point's part in a reduction or a scan, in a scatter, and in a contraction, where it has the type of the sums.
void Accumulate(emit::StageEvaluator& evaluator, const ir::Node& node, std::span<const Variable> state,
                const Indices& point);
void ApplyUpdate(Group& group, const plan::Stage& stage, const Indices& point);
Value ProductOperand(kernel::Evaluator& evaluator, const ir::Node& dot, int side, const Indices& point);

}  // namespace ingot::gpu
