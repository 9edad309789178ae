// The code for each kind of stage.
#pragma once

#include "backends/cpu/scope.h"

namespace ingot::cpu {

void EmitUnrolled(Scope& scope, const plan::Stage& stage);
void EmitMap(Scope& scope, const plan::Stage& stage, const Box& box);
void EmitUpdate(Scope& scope, const plan::Stage& stage);
void EmitReduce(Scope& scope, const plan::Stage& stage, const Box& box);
void EmitScan(Scope& scope, const plan::Stage& stage, const Box& box);
void EmitContraction(Scope& scope, const plan::Stage& stage, const Box& box);
void EmitSmallContraction(Scope& scope, const plan::Stage& stage);
void EmitButterflies(Scope& scope, const plan::Stage& stage, const Box& box);
void EmitScatter(Scope& scope, const plan::Stage& stage);
void EmitSort(Scope& scope, const plan::Stage& stage);
void EmitTopK(Scope& scope, const plan::Stage& stage);

void EmitStage(Scope& scope, const plan::Stage& stage, const Box& box);
// A whole kernel, given a pointer for each of its arrays.
void EmitKernel(Scope& scope, const plan::Kernel& kernel, const std::vector<Value>& pointers);

}  // namespace ingot::cpu
