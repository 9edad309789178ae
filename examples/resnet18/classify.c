/* Names what is in each PPM image on the command line. export.py says how to build it. */
#include "../ppm.h"
#include "ingot_pool.h"
#include "resnet18.h"

enum { kSide = 224, kBest = 5 };

static const char* const labels[] = {
#include "labels.inc"
};

/* Scales the image's central square, by averaging the pixels under each new one. */
static void scale(const unsigned char* pixels, size_t width, size_t height, unsigned char square[kSide][kSide][3]) {
  const size_t side = width < height ? width : height;
  pixels += ((height - side) / 2 * width + (width - side) / 2) * 3;
  for (size_t y = 0; y < kSide; ++y) {
    for (size_t x = 0; x < kSide; ++x) {
      size_t sums[3] = {0}, count = 0;
      for (size_t v = y * side / kSide; v * kSide < (y + 1) * side; ++v) {
        for (size_t u = x * side / kSide; u * kSide < (x + 1) * side; ++u, ++count) {
          for (size_t c = 0; c < 3; ++c) sums[c] += pixels[(v * width + u) * 3 + c];
        }
      }
      for (size_t c = 0; c < 3; ++c) square[y][x][c] = (unsigned char)((sums[c] + count / 2) / count);
    }
  }
}

static int read_square(const char* path, unsigned char square[kSide][kSide][3]) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return 0;
  size_t width, height;
  unsigned char* pixels = ppm_read_header(file, &width, &height) ? malloc(width * height * 3) : NULL;
  const int is_whole = pixels != NULL && fread(pixels, width * 3, height, file) == height;
  if (is_whole) scale(pixels, width, height, square);
  free(pixels);
  fclose(file);
  return is_whole;
}

int main(int count, char** paths) {
  static _Alignas(64) unsigned char scratch[RESNET18_SCRATCH_BYTES];
  static unsigned char image[kSide][kSide][3];
  float probabilities[kBest];
  int32_t classes[kBest];
  const void* args[] = {image};
  void* results[] = {probabilities, classes};
  if (!resnet18_supported()) {
    fprintf(stderr, "the model was compiled for another processor\n");
    return 1;
  }
  ingot_pool* pool = ingot_pool_create(RESNET18_MAX_THREADS);
  int status = 0;
  for (int i = 1; i < count; ++i) {
    if (!read_square(paths[i], image)) {
      fprintf(stderr, "%s: cannot read it as a binary PPM image with 8 bits to a channel\n", paths[i]);
      status = 1;
      continue;
    }
    resnet18_run(args, results, scratch, pool);
    printf("%s\n", paths[i]);
    for (int k = 0; k < kBest; ++k) printf("  %.5f %4d %s\n", probabilities[k], (int)classes[k], labels[classes[k]]);
  }
  ingot_pool_destroy(pool);
  return status;
}
