# The functions, and then the statements as the body of main.
{
  cat step.inc simulate.inc fit.inc
  echo 'int main() {'
  cat try.inc measure.inc jit.inc error.inc update.inc export.inc
  echo '}'
} >spring.cc
printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(mine CXX)' 'add_executable(spring spring.cc)' |
  cat - link.cmake >CMakeLists.txt
cmake -B mine -G Ninja
cmake --build mine
mine/spring | sed 's|^/.*/||' | diff - <(
  sed -n 's|.*  // \(f64.*\)|\1|p' try.inc jit.inc
  echo 'spring.cc:19: operator-(f64[100], f64[99]): the shapes [100] and [99] do not broadcast'
)
cc device.c out/bounce.o -lm
./a.out | grep -Fx '0.99 -0.20'
