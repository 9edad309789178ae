# The fragments go at the end of the first program's main.
{
  sed '$d' my_program.cc
  cat run.inc layouts.inc
  echo 'if (!status.ok() || out[2] != 36) return 1;'
  echo '{ ComputationBuilder b(client, "sum"); auto x = b.ConstantR1<float>({1, 2});'
  cat reduce.inc
  echo 'if (!b.Build().ok()) return 2; }'
  echo 'const Shape scalar = ShapeUtil::MakeShape(F32, {});'
  echo '{ ComputationBuilder waiting(client, "waiting"); waiting.Infeed(scalar, ""); auto training = waiting.Build().ConsumeValueOrDie();'
  sed 's|// another thread calls stop.Cancel()|stop.Cancel();|' cancel.inc
  echo 'return result.status().code() == StatusCode::kCancelled ? 0 : 1; } }'
} >whole.cc
read -ra flags <<<"$(pkg-config --cflags --libs ingot)"
c++ -std=c++20 whole.cc "${flags[@]}"
./a.out | grep -F 'f32[3] {12, 24, 36}'
