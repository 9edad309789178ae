/* Converts an image from Display P3 to sRGB.
 *
 *   ingot compile p3_to_srgb.hlo -o p3_to_srgb
 *   cc convert.c p3_to_srgb.o -lm -o convert
 *   ./convert <wide.ppm >standard.ppm */
#include "../ppm.h"
#include "p3_to_srgb.h"

static int fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}

int main(void) {
  static unsigned char before[P3_TO_SRGB_ARG0_BYTES];
  static unsigned char after[P3_TO_SRGB_RESULT0_BYTES];
  static _Alignas(64) unsigned char scratch[P3_TO_SRGB_SCRATCH_BYTES];
  const void* args[] = {before};
  void* results[] = {after};
  size_t width, height;
  if (!p3_to_srgb_supported()) return fail("the model was compiled for another processor");
  if (!ppm_read_header(stdin, &width, &height)) return fail("expected a binary PPM image with 8 bits to a channel");

  printf("P6\n%zu %zu\n255\n", width, height);
  for (size_t left = width * height * 3; left > 0;) {
    const size_t bytes = left < sizeof before ? left : sizeof before;
    if (fread(before, 1, bytes, stdin) != bytes) return fail("the image ends early");
    p3_to_srgb_run(args, results, scratch, NULL);
    fwrite(after, 1, bytes, stdout);
    left -= bytes;
  }
  return fflush(stdout) == 0 && !ferror(stdout) ? 0 : fail("cannot write the image");
}
