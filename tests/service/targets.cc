// A custom call's target, as an operator would supply one: f32[2,3] times f32[3].
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) void weighted_rows(void* out, const void** in) {
  const auto* rows = static_cast<const float*>(in[0]);
  const auto* weights = static_cast<const float*>(in[1]);
  for (int r = 0; r < 2; ++r, rows += 3)
    static_cast<float*>(out)[r] = rows[0] * weights[0] + rows[1] * weights[1] + rows[2] * weights[2];
}
