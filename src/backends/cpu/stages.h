// The code for each kind of stage.
#pragma once

#include "backends/cpu/scope.h"

namespace ingot::cpu {

// What an emitter is to write: a box of a stage's points, as the schedule says.
struct Assignment {
  const plan::Stage& stage;
  const Box& box;
  const StageSchedule& schedule;

  template <class Form>
  const Form& form() const {
    return std::get<Form>(schedule.form);
  }
};

void EmitUnrolled(Scope& scope, const plan::Stage& stage);
void EmitMap(Scope& scope, const Assignment& job);
void EmitUpdate(Scope& scope, const Assignment& job);
void EmitReduce(Scope& scope, const Assignment& job);
void EmitScan(Scope& scope, const Assignment& job);
void EmitContraction(Scope& scope, const Assignment& job);
void EmitInnerProducts(Scope& scope, const Assignment& job);
void EmitSmallContraction(Scope& scope, const Assignment& job);
void EmitButterflies(Scope& scope, const Assignment& job);
void EmitScatter(Scope& scope, const Assignment& job);
void EmitSort(Scope& scope, const Assignment& job);
void EmitTopK(Scope& scope, const Assignment& job);
void EmitFactorizations(Scope& scope, const Assignment& job);

void EmitStage(Scope& scope, const Assignment& job);
// A whole kernel, given a pointer for each of its arrays.
void EmitKernel(Scope& scope, const schedule::KernelSchedule& schedule, const std::vector<Value>& pointers);

}  // namespace ingot::cpu
