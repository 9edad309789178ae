// Trains a network with one hidden layer to multiply two numbers. All the steps are one While loop, in one execution,
// while another thread supplies the batches through Infeed.
#include <ingot/ingot.h>

#include <iostream>
#include <random>
#include <thread>

namespace {

using ingot::F32;
using ingot::int64;
using ingot::Literal;
using ingot::Shape;
using ingot::ShapeUtil;
using Builder = ingot::ComputationBuilder;
using Handle = ingot::ComputationDataHandle;

constexpr int kSteps = 2000;
constexpr int64 kBatch = 32;
constexpr int64 kInputs = 3;  // the two numbers, and a 1 that gives each hidden unit a bias
constexpr int64 kHidden = 16;
constexpr float kRate = 0.2F;

Shape Floats(ingot::ArraySlice<int64> dimensions) { return ShapeUtil::MakeShape(F32, dimensions); }

Literal MakeBatch(std::mt19937& random) {
  std::uniform_real_distribution<float> uniform(-1, 1);
  ingot::Array2D<float> inputs({kBatch, kInputs});
  ingot::Array2D<float> targets({kBatch, 1});
  for (int64 i = 0; i < kBatch; ++i) {
    inputs(i, 0) = uniform(random);
    inputs(i, 1) = uniform(random);
    inputs(i, 2) = 1;
    targets(i, 0) = inputs(i, 0) * inputs(i, 1);
  }
  return Literal::Tuple({inputs.literal(), targets.literal()});
}

// The state is (step, first weights, second weights, the last batch's mean squared error).
std::unique_ptr<ingot::Computation> Step(Builder& b, const Shape& state_shape) {
  const Handle state = b.Parameter(0, state_shape, "state");
  const Handle w1 = b.GetTupleElement(state, 1);
  const Handle w2 = b.GetTupleElement(state, 2);
  const Handle batch = b.Infeed(ShapeUtil::MakeTupleShape({Floats({kBatch, kInputs}), Floats({kBatch, 1})}));
  const Handle x = b.GetTupleElement(batch, 0);

  const Handle hidden = b.Tanh(b.Dot(x, w1));
  const Handle error = b.Sub(b.Dot(hidden, w2), b.GetTupleElement(batch, 1));
  const Handle slope = b.Sub(b.ConstantR0<float>(1), b.SquareF32(hidden));
  const Handle hidden_error = b.Mul(b.Dot(error, b.Trans(w2)), slope);

  const auto descend = [&](Handle weights, Handle inputs, Handle errors) {
    return b.Sub(weights, b.Mul(b.ConstantR0<float>(kRate / kBatch), b.Dot(b.Trans(inputs), errors)));
  };
  const Handle loss = b.Div(b.DotGeneral(error, error, {{0, 1}, {0, 1}}), b.ConstantR0<float>(kBatch));
  b.Tuple({b.Add(b.GetTupleElement(state, 0), b.ConstantR0<int>(1)), descend(w1, x, hidden_error),
           descend(w2, hidden, error), loss});
  return b.BuildAndNoteError();
}

std::unique_ptr<ingot::Computation> Unfinished(Builder& b, const Shape& state_shape) {
  b.Lt(b.GetTupleElement(b.Parameter(0, state_shape, "state"), 0), b.ConstantR0<int>(kSteps));
  return b.BuildAndNoteError();
}

}  // namespace

int main() {
  ingot::Client* client = ingot::ClientLibrary::ClientLibraryOrDie();
  Builder b(client, "train");
  const Handle zero = b.ConstantR0<float>(0);
  const Handle w1 = b.RngNormal(zero, b.ConstantR0<float>(0.7F), Floats({kInputs, kHidden}));
  const Handle w2 = b.RngNormal(zero, b.ConstantR0<float>(0.1F), Floats({kHidden, 1}));
  const Handle start = b.Tuple({b.ConstantR0<int>(0), w1, w2, zero});
  const Shape state = *b.GetShape(start).ConsumeValueOrDie();
  b.GetTupleElement(
      b.While(*Unfinished(*b.CreateSubBuilder("unfinished"), state), *Step(*b.CreateSubBuilder("step"), state), start),
      3);
  const auto training = b.Build().ConsumeValueOrDie();

  const std::jthread feeder([&] {
    std::mt19937 random(1);
    for (int step = 0; step < kSteps; ++step) {
      if (!client->TransferToInfeed(MakeBatch(random)).ok()) std::abort();
    }
  });
  const auto loss = client->ExecuteAndTransfer(*training, {}).ConsumeValueOrDie()->Get<float>({});
  std::cout << "mean squared error after " << kSteps << " steps: " << loss << " (always answering 0 gives 0.11)\n";
  return loss < 0.005F ? 0 : 1;
}
