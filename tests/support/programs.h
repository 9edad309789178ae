// Test programs written as the body of an HLO computation.
#pragma once

#include <fmt/core.h>

#include <string>

#include "formats/program.h"

namespace ingot::testing {

// `regions` holds further computations. Scalar f32 `add` and `max` are always there.
inline ir::GraphPtr Program(const std::string& body, const std::string& regions = "") {
  std::string text = "HloModule test\n";
  for (const auto& [name, op] : {std::pair("add", "add"), std::pair("max", "maximum")}) {
    text += std::string(name) + " {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT r = f32[] " + op +
            "(a, b)\n}\n";
  }
  return formats::ReadProgram(text + regions + "\nENTRY main {\n" + body + "\n}\n", "test.hlo");
}

// Softmax along the rows of an array named `x`, but with squares for exponentials, so that it is exact on whole
// numbers.
inline std::string Normalized(int rows, int columns) {
  return fmt::format(R"(
    low = f32[] constant(-inf)
    zero = f32[] constant(0)
    top = f32[{0}] reduce(x, low), dimensions={{1}}, to_apply=max
    tops = f32[{0},{1}] broadcast(top), dimensions={{0}}
    shifted = f32[{0},{1}] subtract(x, tops)
    e = f32[{0},{1}] multiply(shifted, shifted)
    sum = f32[{0}] reduce(e, zero), dimensions={{1}}, to_apply=add
    sums = f32[{0},{1}] broadcast(sum), dimensions={{0}}
    normalized = f32[{0},{1}] divide(e, sums)
  )",
                     rows, columns);
}

// A loop of `steps` steps over (s32[] i, state). `body` defines `next` from `i` and `state`.
inline std::string CountedLoop(const std::string& shape, int steps, const std::string& body) {
  const std::string parameters = "i = s32[] parameter(0)\n state = " + shape + " parameter(1)\n";
  return "condition {\n" + parameters + "n = s32[] constant(" + std::to_string(steps) +
         ")\n ROOT go = pred[] compare(i, n), direction=LT\n}\nbody {\n" + parameters + body +
         "\n one = s32[] constant(1)\n j = s32[] add(i, one)\n ROOT out = (s32[], " + shape + ") tuple(j, next)\n}\n";
}

// For a CountedLoop over f32[90,70]: the interior becomes the greater of two neighbours.
inline constexpr const char* kStencilStep = R"(
  above = f32[88,68] slice(state), slice={[0:88], [1:69]}
  right = f32[88,68] slice(state), slice={[1:89], [2:70]}
  inner = f32[88,68] maximum(above, right)
  corner = s32[] constant(1)
  next = f32[90,70] dynamic-update-slice(state, inner, corner, corner))";

// The entry that runs a CountedLoop on its parameter.
inline std::string RunLoop(const std::string& shape) {
  return "x = " + shape + " parameter(0)\n first = s32[] constant(0)\n loop = (s32[], " + shape +
         ") while(first, x), condition=condition, body=body\n ROOT last = " + shape +
         " get-tuple-element(loop), index=1";
}

}  // namespace ingot::testing
