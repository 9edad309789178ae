/* Runs any model named "model". Standard input has 64-bit counts of threads, scratch bytes, arguments and results, the
 * size of each array, and then the arguments. The results go to standard output. */
#define _DEFAULT_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __wasm__
typedef struct ingot_pool ingot_pool;
#define ingot_pool_create(threads) ((void)(threads), NULL)
#define allocate(bytes) aligned_alloc(64, ((bytes) + 64) / 64 * 64)
#else
#include <sys/mman.h>

#include "ingot/ingot_pool.h"

/* Its end touches an inaccessible page. */
static void* allocate(size_t bytes) {
  const size_t page = 65536, usable = (bytes + page - 1) / page * page;
  char* start = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start + usable, page, PROT_NONE) != 0) exit(2);
  return start + usable - bytes;
}
#endif

int model_supported(void);
int model_run(const void* const* args, void* const* results, void* scratch, const ingot_pool* pool);

static size_t number(void) {
  uint64_t value;
  if (fread(&value, sizeof value, 1, stdin) != 1) exit(2);
  return (size_t)value;
}

int main(void) {
  const size_t threads = number();
  const size_t scratch_bytes = number();
  const size_t arguments = number();
  const size_t count = arguments + number();
  size_t* sizes = malloc((count + 1) * sizeof *sizes);
  void** arrays = malloc((count + 1) * sizeof *arrays);
  void* scratch = memset(allocate(scratch_bytes), 0xA5, scratch_bytes);
  for (size_t i = 0; i < count; ++i) {
    sizes[i] = number();
    arrays[i] = memset(allocate(sizes[i]), 0xA5, sizes[i]);
  }
  for (size_t i = 0; i < arguments; ++i) {
    if (fread(arrays[i], 1, sizes[i], stdin) != sizes[i]) return 2;
  }
  if (!model_supported()) return 3;
  if (model_run((const void* const*)arrays, arrays + arguments, scratch,
                threads > 0 ? ingot_pool_create(threads) : NULL))
    return 4;
  for (size_t i = arguments; i < count; ++i) fwrite(arrays[i], 1, sizes[i], stdout);
  return 0;
}
