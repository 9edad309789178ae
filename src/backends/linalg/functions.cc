// A team's routines as functions of their own, which several calls or threads share.
#include "backends/linalg/team.h"

namespace ingot::linalg {
namespace {

constexpr int64 kFieldBytes = 8;

// A closure has a cache line for each thread's count of the parts taken from its share, and then its fields.
Value CounterOf(Value closure, Value thread) { return closure.builder().Offset(closure, thread, target::kLineBytes); }
Value FieldOf(Value record, int64 offset, size_t number) {
  return record.builder().Offset(record, record.builder().Int(offset + static_cast<int64>(number) * kFieldBytes), 1);
}

}  // namespace

void Parameters::Add(Value& value) {
  key.push_back(value ? static_cast<int64>(value.scalar()) : -1);
  if (value) values.push_back(&value);
}

void Parameters::Add(Number& number) {
  Add(number.re);
  Add(number.im);
}

void Parameters::Add(Matrix& matrix) {
  key.insert(key.end(), {static_cast<int64>(matrix.scalar), matrix.is_conjugated ? 1 : 0});
  Add(matrix.re);
  Add(matrix.im);
  for (Value* stride : {&matrix.row_stride, &matrix.column_stride}) {
    const int64 known = *stride ? stride->AsInteger().value_or(0) : 0;
    const bool is_dense = known == 1 || known == -1;
    key.push_back(is_dense ? known : 0);
    is_dense ? constants.push_back({stride, known}) : Add(*stride);
  }
}

std::vector<Value> Team::ValuesOf(const Parameters& parameters) const {
  std::vector<Value> values = {context_};
  for (const Value* value : parameters.values) values.push_back(*value);
  return values;
}

// Leaves the parameters' values as they are in the function.
int64 Team::Define(const Parameters& parameters, int64 threads, const std::function<void(Team&)>& body) {
  const Dims key = Joined(parameters.key, {threads, form.width});
  if (const auto known = services_.defined.find(key); known != services_.defined.end()) return known->second;
  std::vector<Scalar> types;
  for (const Value value : ValuesOf(parameters)) types.push_back(value.scalar());
  kernel::Builder builder(b.target(), types);
  for (size_t i = 0; i < parameters.values.size(); ++i)
    *parameters.values[i] = builder.Argument(static_cast<int>(i) + 1);
  for (const auto& [value, constant] : parameters.constants) *value = builder.Int(constant);
  schedule::Factoring own = form;
  own.threads = threads;
  Team inner(builder, real, own, services_);
  inner.context_ = builder.Argument(0);
  body(inner);
  return services_.defined[key] = services_.define(builder.Finish());
}

// Part p belongs to thread p modulo their count. So as a range shrinks from step to step, each thread keeps finding its
// parts in its own cache. One that is done helps the others.
int64 Team::DefineTask(int64 function, const std::vector<Value>& arguments, int64 grain) {
  kernel::Builder task(b.target(), {Scalar::kPointer, Scalar::kI64});
  const Value closure = task.Argument(0);
  const auto field = [&](size_t number, Scalar scalar) {
    return task.Load({scalar}, FieldOf(closure, form.threads * target::kLineBytes, number));
  };
  std::vector<Value> values;
  for (size_t i = 0; i < arguments.size(); ++i) values.push_back(field(i, arguments[i].scalar()));
  const Value threads = field(arguments.size(), Scalar::kI64);
  const Value first = values[1];
  const Value last = values[2];
  const auto modulo = [&](Value x) { return Apply(Opcode::kURem, {x, threads}); };
  task.For(task.Int(0), threads, 1, [&](Value turn) {
    const Value owner = modulo(task.Argument(1) + turn);
    const Value part = first / grain + modulo(owner + threads - modulo(first / grain));
    const auto start_of = [&](Value count) { return (part + Convert(count, Scalar::kI64) * threads) * grain; };
    task.Loop([&] {
      task.BreakIf(start_of(task.Poll(CounterOf(closure, owner))) >= last);
      const Value start = start_of(task.FetchAdd(CounterOf(closure, owner), task.Int(Scalar::kI32, 1)));
      task.BreakIf(start >= last);
      values[1] = Max(start, first);
      values[2] = Min(start + grain, last);
      task.Call(task.FunctionAddress(function), values);
    });
  });
  return services_.define(task.Finish());
}

// The arguments start with the context and the range.
void Team::Fork(int64 function, const std::vector<Value>& arguments, int64 grain, Value cycles) {
  const Value parts = (arguments[2] - arguments[1] + (grain - 1)) / grain;
  const Value threads = Min(Min(cycles / form.cycles_per_thread, parts), form.threads);
  const auto fork = [&] {
    const int64 counters = form.threads * target::kLineBytes;
    const Value closure = b.Local(counters + (std::ssize(arguments) + 1) * kFieldBytes);
    For(0, threads, [&](Value thread) { b.Store(CounterOf(closure, thread), b.Int(Scalar::kI32, 0)); });
    for (size_t i = 0; i < arguments.size(); ++i) b.Store(FieldOf(closure, counters, i), arguments[i]);
    b.Store(FieldOf(closure, counters, arguments.size()), threads);
    services_.fork(context_, b.FunctionAddress(DefineTask(function, arguments, grain)), closure, threads);
  };
  b.If(threads > 1, fork, [&] { b.Call(b.FunctionAddress(function), arguments); });
}

Value Team::CallLapack(const std::vector<Value>& fields) {
  const Value request = b.Local(std::ssize(fields) * kFieldBytes);
  for (size_t i = 0; i < fields.size(); ++i) b.Store(FieldOf(request, 0, i), fields[i] ? fields[i] : b.Int(0));
  return Eq(services_.call_lapack(context_, request), 0);
}

}  // namespace ingot::linalg
