/* The interface of a back end that is loaded at run time. It is C, so that any compiler or language can implement it.
 * docs/backends.md is the guide. */
#pragma once

/* NOLINTBEGIN(modernize-*, readability-identifier-naming) */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A later version may add fields at the end of each structure, and new ops and attributes. */
#define INGOT_BACKEND_VERSION 1

/* Arrays are dense and row-major. An element narrower than a byte takes a whole one. */
typedef struct ingot_array_type {
  const char* element_type; /* as in HLO: "f32", "s8", "pred", ... */
  int64_t rank;
  const int64_t* dimensions;
  int64_t bytes;
} ingot_array_type;

typedef struct ingot_graph ingot_graph;

typedef struct ingot_node {
  const char* op;         /* as in HLO: "add", "reduce", ... */
  const char* attributes; /* likewise: "dimensions={1}"; may be empty */
  const char* location;   /* in the user's source; may be empty */
  int64_t type_count;     /* 1, except for a tuple and for an op with several results */
  const ingot_array_type* const* types;
  int64_t operand_count;
  const int64_t* operands; /* positions of earlier nodes */
  int64_t region_count;
  const ingot_graph* const* regions;
  const void* constant; /* the elements of a "constant" */
} ingot_node;

/* The nodes are in an order in which they can run. */
struct ingot_graph {
  int64_t node_count;
  const ingot_node* const* nodes;
  int64_t parameter_count;
  const int64_t* parameters; /* positions of nodes */
  int64_t result_count;
  const int64_t* results; /* likewise */
};

/* What the user asked for. A back end may ignore any of it. */
typedef struct ingot_compile_options {
  int32_t threads;   /* 0 if the back end is to choose */
  int32_t fast_math; /* whether it may contract multiplies and adds, and flush subnormals */
} ingot_compile_options;

/* What a running program may ask of Ingot, on the thread that started it. */
typedef struct ingot_host ingot_host;
struct ingot_host {
  /* Performs a "host-call" node on arrays in the host's memory. If it fails it gives a message, for `run` to return. */
  const char* (*call)(ingot_host* host, const ingot_node* node, const void* const* operands, void* const* results);
  /* A loop should ask at each step, and `run` should return once it is not 0. */
  int (*is_cancelled)(ingot_host* host);
};

/* A function that gives a string gives NULL on success, and otherwise a message that stays valid until the thread's
 * next call. All may be called from several threads at once. */
typedef struct ingot_backend {
  int32_t version;    /* INGOT_BACKEND_VERSION */
  const char* device; /* a line for `ingot devices` */

  /* The graph stays valid until the program is destroyed. */
  const char* (*compile)(const ingot_graph* graph, const ingot_compile_options* options, void** program,
                         int64_t* scratch_bytes);
  /* One array for each parameter and each result; results overlap nothing. The work is complete on return. */
  const char* (*run)(void* program, const void* const* arguments, void* const* results, void* scratch,
                     ingot_host* host);
  void (*destroy)(void* program);

  /* All NULL if arrays live in the host's memory. Otherwise `run` is given these allocations. */
  void* (*allocate)(int64_t bytes); /* NULL if there is not that much */
  void (*release)(void* allocation);
  const char* (*write)(void* allocation, int64_t offset, const void* source, int64_t bytes);
  const char* (*read)(const void* allocation, int64_t offset, void* destination, int64_t bytes);
} ingot_backend;

/* The one function that a plugin defines. */
__attribute__((visibility("default"))) const ingot_backend* ingot_backend_plugin(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */
