/* A small pthread pool for models that Ingot compiled ahead of time. It is C99 and C++, for GCC and Clang.
 *
 *   ingot_pool* pool = ingot_pool_create(MODEL_MAX_THREADS);
 *   model_run(args, results, scratch, pool);
 *   ingot_pool_destroy(pool);
 *
 * Any number of models and threads may share a pool. A run that finds it busy goes on alone. */
#ifndef INGOT_POOL_H
#define INGOT_POOL_H

#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>

/* NOLINTBEGIN: this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* Each model's header has these too. */
#ifndef INGOT_POOL_DEFINED
#define INGOT_POOL_DEFINED 1
typedef struct ingot_pool ingot_pool;
typedef void (*ingot_task)(void* closure, size_t worker);
struct ingot_pool {
  size_t workers;
  /* Calls task(closure, i) once for each i below count, which is at most `workers`, and returns when all have. The
   * calls may run in any order, on any threads, together or one after another. */
  void (*parallel_for)(const ingot_pool* pool, size_t count, ingot_task task, void* closure);
  void* state; /* for parallel_for's own use */
};
#endif

/* Waking a thread takes longer than most kernels, so a worker spins for about a millisecond before it sleeps. */
enum { INGOT_POOL_SPINS_PER_YIELD = 256, INGOT_POOL_YIELDS_BEFORE_SLEEP = 200 };
enum { INGOT_POOL_IDLE, INGOT_POOL_POSTED, INGOT_POOL_RUNNING, INGOT_POOL_ASLEEP, INGOT_POOL_STOPPED };

typedef struct {
  int state;
  ingot_task task;
  void* closure;
  size_t index;
  pthread_t thread;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
  char apart[128]; /* keeps neighbours off each other's cache lines */
} ingot_pool_worker;

static inline int ingot_pool_state(ingot_pool_worker* worker) {
  return __atomic_load_n(&worker->state, __ATOMIC_ACQUIRE);
}

static inline int ingot_pool_change(ingot_pool_worker* worker, int from, int to) {
  return __atomic_compare_exchange_n(&worker->state, &from, to, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static inline void ingot_pool_spin(unsigned spins) {
  /* The thread that is waited for may need this very processor. */
  if (spins % INGOT_POOL_SPINS_PER_YIELD == 0) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static inline void ingot_pool_post(ingot_pool_worker* worker, int state) {
  if (__atomic_exchange_n(&worker->state, state, __ATOMIC_ACQ_REL) != INGOT_POOL_ASLEEP) return;
  pthread_mutex_lock(&worker->mutex);
  pthread_cond_signal(&worker->wake);
  pthread_mutex_unlock(&worker->mutex);
}

static inline void* ingot_pool_work(void* argument) {
  ingot_pool_worker* worker = (ingot_pool_worker*)argument;
  unsigned spins = 0;
  for (;;) {
    const int state = ingot_pool_state(worker);
    if (state == INGOT_POOL_STOPPED) return NULL;
    if (state == INGOT_POOL_POSTED && ingot_pool_change(worker, state, INGOT_POOL_RUNNING)) {
      worker->task(worker->closure, worker->index);
      __atomic_store_n(&worker->state, INGOT_POOL_IDLE, __ATOMIC_RELEASE);
      spins = 0;
    } else if (++spins < (unsigned)INGOT_POOL_SPINS_PER_YIELD * INGOT_POOL_YIELDS_BEFORE_SLEEP) {
      ingot_pool_spin(spins);
    } else if (ingot_pool_change(worker, INGOT_POOL_IDLE, INGOT_POOL_ASLEEP)) {
      pthread_mutex_lock(&worker->mutex);
      while (ingot_pool_state(worker) == INGOT_POOL_ASLEEP) pthread_cond_wait(&worker->wake, &worker->mutex);
      pthread_mutex_unlock(&worker->mutex);
      spins = 0;
    }
  }
}

/* Worker 0 is whichever thread calls, and its state says whether one is doing so. */
static inline void ingot_pool_parallel_for(const ingot_pool* pool, size_t count, ingot_task task, void* closure) {
  ingot_pool_worker* workers = (ingot_pool_worker*)pool->state;
  size_t i;
  if (!ingot_pool_change(workers, INGOT_POOL_IDLE, INGOT_POOL_RUNNING)) {
    for (i = 0; i < count; ++i) task(closure, i);
    return;
  }
  for (i = 1; i < count; ++i) {
    workers[i].task = task;
    workers[i].closure = closure;
    ingot_pool_post(&workers[i], INGOT_POOL_POSTED);
  }
  if (count > 0) task(closure, 0);
  for (i = 1; i < count; ++i) {
    unsigned spins = 0;
    if (ingot_pool_change(&workers[i], INGOT_POOL_POSTED, INGOT_POOL_IDLE)) task(closure, i); /* it has not started */
    while (ingot_pool_state(&workers[i]) == INGOT_POOL_RUNNING) ingot_pool_spin(++spins);
  }
  __atomic_store_n(&workers->state, INGOT_POOL_IDLE, __ATOMIC_RELEASE);
}

/* The calling thread counts as one of the threads. `workers` tells how many could be started. Gives NULL if memory is
 * short, which a model takes as "no pool". */
static inline ingot_pool* ingot_pool_create(size_t threads) {
  ingot_pool* pool = (ingot_pool*)malloc(sizeof(ingot_pool));
  ingot_pool_worker* workers = (ingot_pool_worker*)calloc(threads > 0 ? threads : 1, sizeof(ingot_pool_worker));
  if (pool == NULL || workers == NULL) {
    free(pool);
    free(workers);
    return NULL;
  }
  pool->parallel_for = ingot_pool_parallel_for;
  pool->state = workers;
  for (pool->workers = 1; pool->workers < threads; ++pool->workers) {
    ingot_pool_worker* worker = &workers[pool->workers];
    worker->index = pool->workers;
    pthread_mutex_init(&worker->mutex, NULL);
    pthread_cond_init(&worker->wake, NULL);
    if (pthread_create(&worker->thread, NULL, ingot_pool_work, worker) == 0) continue;
    pthread_mutex_destroy(&worker->mutex);
    pthread_cond_destroy(&worker->wake);
    break;
  }
  return pool;
}

/* No run may be using the pool. NULL is allowed. */
static inline void ingot_pool_destroy(ingot_pool* pool) {
  size_t i;
  if (pool == NULL) return;
  for (i = 1; i < pool->workers; ++i) {
    ingot_pool_worker* worker = (ingot_pool_worker*)pool->state + i;
    ingot_pool_post(worker, INGOT_POOL_STOPPED);
    pthread_join(worker->thread, NULL);
    pthread_mutex_destroy(&worker->mutex);
    pthread_cond_destroy(&worker->wake);
  }
  free(pool->state);
  free(pool);
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
