# The fragments, around the page's first program.
ingot compile model.mlir --weights model.safetensors -o out/model --pool-header
{
  printf '%s\n' '#include "model.h"' '#include "ingot_pool.h"'
  cat infeed.inc parallel_for.inc
  echo 'static _Alignas(64) unsigned char scratch[MODEL_SCRATCH_BYTES];'
  echo 'int main(void) { float x[6] = {1}, y[6] = {0}, z[6] = {0}; const void* args[] = {x}; void* results[] = {y}; {'
  cat pool.inc
  echo '} results[0] = z; return model_run(args, results, scratch, &pool) != 0 || y[0] != 11 || z[0] != 11; }'
} >threads.c
cc -I out -fopenmp -pthread threads.c out/model.o -lm && ./a.out

{
  echo '#include <ingot/ingot.h>'
  echo 'int main() { auto computation = ingot::Computation::FromFile("model.mlir").ConsumeValueOrDie();'
  cat compile.inc
  echo 'return status.ok() ? 0 : 1; }'
} >compile.cc
c++ -std=c++20 compile.cc $(pkg-config --cflags --libs ingot) && ./a.out
readelf -h out/model.o | grep AArch64

printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(app C)' 'add_executable(app main.c)' | cat - model.cmake >CMakeLists.txt
cmake -B app -G Ninja
cmake --build app
