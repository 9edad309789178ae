/* usage: a.out SECONDS ARGUMENT_FILE... RESULT_FILE...
 * Times the model of model.h on raw arrays, and prints the median. Result files must have their sizes already. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ingot_pool.h"
#include "model.h"

enum { kArrays = MODEL_ARG_COUNT + MODEL_RESULT_COUNT, kMostRuns = 1000000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int count, char** words) {
  static double times[kMostRuns];
  void* arrays[kArrays];
  size_t sizes[kArrays];
  if (count != 2 + kArrays || !model_supported()) return 2;
  for (int i = 0; i < kArrays; ++i) {
    FILE* file = fopen(words[2 + i], "rb");
    if (file == NULL || fseek(file, 0, SEEK_END) != 0) return 2;
    sizes[i] = ftell(file);
    rewind(file);
    arrays[i] = aligned_alloc(64, (sizes[i] + 64) / 64 * 64);
    if (fread(arrays[i], 1, sizes[i], file) != sizes[i]) return 2;
    fclose(file);
  }
  void* scratch = aligned_alloc(64, MODEL_SCRATCH_BYTES);
  ingot_pool* pool = ingot_pool_create(MODEL_MAX_THREADS);
  int runs = 0;
  for (const double end = now() + atof(words[1]); runs < 3 || (now() < end && runs < kMostRuns); ++runs) {
    const double start = now();
    if (model_run((const void* const*)arrays, arrays + MODEL_ARG_COUNT, scratch, pool) != 0) return 1;
    times[runs] = now() - start;
  }
  ingot_pool_destroy(pool);
  for (int i = MODEL_ARG_COUNT; i < kArrays; ++i) {
    FILE* file = fopen(words[2 + i], "wb");
    if (file == NULL || fwrite(arrays[i], 1, sizes[i], file) != sizes[i] || fclose(file) != 0) return 2;
  }
  qsort(times, runs, sizeof times[0], by_value);
  printf("%g\n", times[runs / 2]);
  return 0;
}
