// Who works on a matrix: a thread with vectors along the rows, each lane of a vector, or a GPU's thread or group.
// An algorithm is written for one matrix against this class, and serves them all.
//
// Positions are i64 values that all lanes share. What depends on a matrix's elements may differ from lane to lane:
// numbers, conditions, and indices, which are i32.
#pragma once

#include <functional>
#include <map>

#include "backends/linalg/matrix.h"
#include "schedule/schedule.h"

namespace ingot::linalg {

using Action = std::function<void()>;
using PositionBody = std::function<void(Value)>;

// The neighbouring columns that one step of Team::Along takes.
struct Span {
  Value start;
  int width = 1;
  Value first = {};  // of the range that was asked for
  Value last = {};

  Value columns() const;  // as indices
  Value From(Operand column) const { return columns() >= Narrow(column); }
  Value Is(Operand column) const { return Eq(columns(), Narrow(column)); }
  // `inside` within the range, and `outside` in the columns that only fill its vectors.
  Number Within(Number inside, Number outside) const {
    return width == 1 ? inside : Where(From(first) & ~From(last), inside, outside);
  }

 private:
  static Operand Narrow(Operand column) { return column.value ? Convert(column.value, Scalar::kI32) : column; }
};

// What a back end lends to the algorithms.
struct Services {
  // Memory for one matrix's work, until that is done.
  std::function<Value(Scalar scalar, int64 count)> allocate;
  int64 pitch = 1;  // between its elements

  // The rest is a CPU's. A function gets a number, and `context` is passed on to the last two.
  std::function<int64(kernel::Function)> define = {};
  Value context = {};
  std::function<void(Value context, Value task, Value closure, Value threads)> fork = {};
  std::function<Value(Value context, Value request)> call_lapack = {};

  std::map<Dims, int64> defined = {};
};

// The values that cross into another function, and the settings for which that is written.
class Parameters {
 public:
  explicit Parameters(int64 routine) : key{routine} {}
  void Add(int64 setting) { key.push_back(setting); }
  void Add(Value& value);
  void Add(Number& number);
  void Add(Matrix& matrix);

  Dims key;
  std::vector<Value*> values;
  std::vector<std::pair<Value*, int64>> constants;
};

class Team {
 public:
  // A number or an index that changes, in those lanes that run the change.
  class Variable {
   public:
    Variable(Team& team, Number initial);
    Number Get() const { return {re_.Get(), im_.slot ? im_.Get() : Value()}; }
    Value operator*() const { return re_.Get(); }
    void Set(Number value) const;

   private:
    Team& team_;
    Value mask_;
    kernel::Variable re_;
    kernel::Variable im_;
  };

  Team(kernel::Builder& builder, Scalar real, const schedule::Factoring& form, Services& services)
      : b(builder), real(real), form(form), services_(services), context_(services.context) {}

  kernel::Builder& b;
  const Scalar real;
  const schedule::Factoring form;

  FloatLimits limits() const { return LimitsOf(real); }
  Value Real(double value) const { return b.Number(real, value); }
  // With an imaginary part if the matrix has one, for each column of the span.
  Number Zero(const Matrix& like, const Span& span = {}) const;
  Value Position(Operand position) const { return position.value ? position.value : b.Int(position.integer.value()); }
  Value Index(Operand position) const { return Convert(Position(position), Scalar::kI32); }
  Variable Hold(Number initial) { return {*this, initial}; }

  // Its rows are padded with zeros to whole vectors, and the rest is not initialized.
  Matrix NewMatrix(int64 rows, int64 columns, bool is_complex);
  // These are zero, as are the elements just before and after them.
  Matrix NewVector(int64 length, bool is_complex = false) { return NewRow(real, length, is_complex); }
  Matrix NewIndices(int64 length) { return NewRow(Scalar::kI32, length, false); }

  Number Get(const Matrix& a, Operand row, const Span& span) const;
  Number Get(const Matrix& a, Operand row, Operand column) const { return Get(a, row, Span{Position(column)}); }
  Number Get(const Matrix& vector, Operand position) const { return Get(vector, 0, position); }
  Number Get(const Matrix& vector, const Span& span) const { return Get(vector, 0, span); }
  void Set(const Matrix& a, Operand row, const Span& span, Number value);
  void Set(const Matrix& a, Operand row, Operand column, Number value) { Set(a, row, Span{Position(column)}, value); }
  void Set(const Matrix& vector, Operand position, Number value) { Set(vector, 0, position, value); }
  void Set(const Matrix& vector, const Span& span, Number value) { Set(vector, 0, span, value); }

  // Over [first, last), the second from its end.
  void For(Operand first, Operand last, const PositionBody& body) { b.For(Position(first), Position(last), 1, body); }
  void ForDown(Operand first, Operand last, const PositionBody& body);
  void When(Value condition, const Action& then, const Action& otherwise = {});
  void WhenRare(Value condition, const Action& then);
  // A lane for which the condition has failed waits for the others.
  void While(const std::function<Value()>& condition, const Action& body);
  // Leaves a For once the condition holds in no lane.
  void BreakUnless(Value condition) { b.BreakIf(~b.Any(Masked(condition))); }
  // Runs the body for the position that is the index, which lies in [first, last).
  void AtIndex(Value index, Operand first, Operand last, const PositionBody& body);
  // The least of the lanes' indices, as a position.
  Value Least(Value index);

  // Steps that depend on none of the others, and change no variable from outside.
  void Apart(Operand first, Operand last, const PositionBody& body);
  // Likewise for the columns of matrices from NewMatrix. Spans are whole vectors, so they may reach outside the range.
  void Along(Operand first, Operand last, const std::function<void(const Span&)>& body);
  // Combines, part by part, what the spans give. That must be `identity` outside the range.
  Number Reduce(Opcode combiner, Number identity, Operand first, Operand last,
                const std::function<Number(const Span&)>& term);

  // Several at once, each of which `step` takes from its total so far to the next.
  std::vector<Number> ReduceEach(Opcode combiner, Number identity, int64 count, Operand first, Operand last,
                                 const std::function<Number(int64 which, const Span&, Number total)>& step);

  // Runs routine(*this, arguments...). On a CPU all calls share one copy of its code.
  template <class... Arguments>
  void Call(void (*routine)(Team&, Arguments...), std::type_identity_t<Arguments>... arguments) {
    if (!has_functions()) return routine(*this, arguments...);
    Parameters parameters(reinterpret_cast<std::intptr_t>(routine));
    (parameters.Add(arguments), ...);
    const std::vector<Value> given = ValuesOf(parameters);
    b.Call(b.FunctionAddress(Define(parameters, form.threads, [&](Team& inner) { routine(inner, arguments...); })),
           given);
  }

  // The same for parts of [first, last), which start at multiples of `grain`. Threads share them if `cycles` repays
  // that.
  template <class... Arguments>
  void Share(Operand first, Operand last, int64 grain, Value cycles, void (*routine)(Team&, Value, Value, Arguments...),
             std::type_identity_t<Arguments>... arguments) {
    Value from = Position(first);
    Value to = Position(last);
    if (form.threads == 1) return routine(*this, from, to, arguments...);
    Parameters parameters(reinterpret_cast<std::intptr_t>(routine));
    parameters.Add(from);
    parameters.Add(to);
    (parameters.Add(arguments), ...);
    const std::vector<Value> given = ValuesOf(parameters);
    Fork(Define(parameters, 1, [&](Team& inner) { routine(inner, from, to, arguments...); }), given, grain, cycles);
  }
  // A grain for columns.
  int64 strip() const { return int64{form.width} * form.unroll; }

  // Whether LAPACK has served a runtime::LapackRequest with these fields.
  Value CallLapack(const std::vector<Value>& fields);

 private:
  bool has_functions() const { return services_.define && form.lanes == 1; }
  bool is_in_step() const { return form.is_group && !is_apart_; }
  Value Masked(Value condition) const { return mask_ ? mask_ & condition : condition; }
  void Under(Value mask, const Action& body);
  Matrix Allocate(Scalar scalar, int64 rows, int64 stride, bool is_complex);
  Matrix NewRow(Scalar scalar, int64 length, bool is_complex);
  void ForSpans(Value first, Value last, int unroll, const std::function<void(const Span&)>& body);

  std::vector<Value> ValuesOf(const Parameters& parameters) const;
  int64 Define(const Parameters& parameters, int64 threads, const std::function<void(Team&)>& body);
  int64 DefineTask(int64 function, const std::vector<Value>& arguments, int64 grain);
  void Fork(int64 function, const std::vector<Value>& arguments, int64 grain, Value cycles);

  Services& services_;
  Value context_;
  Value mask_;             // the lanes that run the code being written; null for all
  bool is_apart_ = false;  // whether a group's threads each have work of their own, rather than all the same
};

}  // namespace ingot::linalg
