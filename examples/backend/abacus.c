/* The smallest useful back end: f32 arithmetic, one node after another, with every value in the scratch.
 *   ingot run PROGRAM INPUT... --backend ./libabacus.so */
#include <ingot/backend_plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARAMETER, TUPLE, CONSTANT, BROADCAST, RESHAPE, ADD, SUBTRACT, MULTIPLY, DIVIDE, OP_COUNT };
static const char* const op_names[OP_COUNT] = {"parameter", "tuple",    "constant", "broadcast", "reshape",
                                               "add",       "subtract", "multiply", "divide"};

typedef struct {
  const ingot_graph* graph;
  struct {
    int op;
    int64_t first; /* its first element in the scratch */
  } steps[];
} program;

static int op_of(const ingot_graph* graph, const ingot_node* node) {
  int op = 0;
  while (op < OP_COUNT && strcmp(node->op, op_names[op]) != 0) ++op;
  if (op == BROADCAST && graph->nodes[node->operands[0]]->types[0]->rank > 0) return OP_COUNT;
  return op == TUPLE || (op < OP_COUNT && strcmp(node->types[0]->element_type, "f32") == 0) ? op : OP_COUNT;
}

static const char* compile(const ingot_graph* graph, const ingot_compile_options* options, void** result,
                           int64_t* scratch_bytes) {
  static _Thread_local char refusal[400];
  (void)options;
  program* compiled = malloc(sizeof(program) + graph->node_count * sizeof compiled->steps[0]);
  if (compiled == NULL) return "abacus is out of memory";
  compiled->graph = graph;
  *scratch_bytes = 0;
  for (int64_t n = 0; n < graph->node_count; ++n) {
    const ingot_node* node = graph->nodes[n];
    compiled->steps[n].op = op_of(graph, node);
    compiled->steps[n].first = *scratch_bytes / (int64_t)sizeof(float);
    if (compiled->steps[n].op == OP_COUNT) {
      snprintf(refusal, sizeof refusal, "%s: abacus cannot run this %s", node->location, node->op);
      free(compiled);
      return refusal;
    }
    if (compiled->steps[n].op != TUPLE) *scratch_bytes += node->types[0]->bytes;
  }
  *result = compiled;
  return NULL;
}

static const char* run(void* opaque, const void* const* arguments, void* const* results, void* scratch,
                       ingot_host* host) {
  const program* compiled = opaque;
  const ingot_graph* graph = compiled->graph;
  (void)host;
#define VALUE(n) ((float*)scratch + compiled->steps[n].first)
#define BYTES(n) (graph->nodes[n]->types[0]->bytes)
  for (int64_t i = 0; i < graph->parameter_count; ++i)
    memcpy(VALUE(graph->parameters[i]), arguments[i], BYTES(graph->parameters[i]));
  for (int64_t n = 0; n < graph->node_count; ++n) {
    const ingot_node* node = graph->nodes[n];
    const int op = compiled->steps[n].op;
    if (op == CONSTANT) memcpy(VALUE(n), node->constant, BYTES(n));
    if (op <= CONSTANT) continue;
    const float* a = VALUE(node->operands[0]);
    const float* b = VALUE(node->operands[node->operand_count - 1]);
    for (int64_t i = 0; i < BYTES(n) / (int64_t)sizeof(float); ++i) {
      VALUE(n)[i] = op == BROADCAST  ? a[0]
                    : op == RESHAPE  ? a[i]
                    : op == ADD      ? a[i] + b[i]
                    : op == SUBTRACT ? a[i] - b[i]
                    : op == MULTIPLY ? a[i] * b[i]
                                     : a[i] / b[i];
    }
  }
  for (int64_t i = 0; i < graph->result_count; ++i)
    memcpy(results[i], VALUE(graph->results[i]), BYTES(graph->results[i]));
  return NULL;
}

const ingot_backend* ingot_backend_plugin(void) {
  static const ingot_backend backend = {
      .version = INGOT_BACKEND_VERSION, .device = "an abacus", .compile = compile, .run = run, .destroy = free};
  return &backend;
}
