/* Answers a question with SmolLM2, always taking the likeliest token.
 *
 *   python export.py out --bits 4
 *   cc -O2 -I out generate.c out/smollm2.o -lm -lpthread -o generate
 *   ./generate out/vocabulary.bin "Why is the sky blue?" [MOST_TOKENS]
 */
#define _DEFAULT_SOURCE
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "ingot_pool.h"
#include "smollm2.h"

enum {
  kVocabulary = SMOLLM2_NEXT_RESULT1_BYTES / sizeof(float),
  kPrompt = SMOLLM2_PROMPT_ARG0_BYTES / sizeof(int32_t),
  kPhrase = SMOLLM2_PHRASE_ARG0_BYTES / sizeof(int32_t),
  kContext = SMOLLM2_NEXT_ARG2_BYTES / (30 * 2 * 3 * 64 * 2), /* layers, keys and values, heads, their size, f16 */
  kStart = 1,
  kEnd = 2,
  kFirstWord = 17 /* the tokens below it are special, and never come from a user's text */
};

static _Alignas(64) unsigned char scratch[SMOLLM2_SCRATCH_BYTES], cache[SMOLLM2_NEXT_ARG2_BYTES];
static float logits[kVocabulary];
static int32_t tokens[kContext];
static int32_t token_count;
static const unsigned char* spellings[kVocabulary]; /* a length, then the bytes */

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void read_vocabulary(const char* path) {
  static unsigned char bytes[1 << 20];
  FILE* file = fopen(path, "rb");
  if (file == NULL) fail("cannot open the vocabulary");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  size_t at = 0;
  int token = 0;
  for (; token < kVocabulary && at < size; at += 1 + bytes[at]) spellings[token++] = bytes + at;
  if (token != kVocabulary || at != size) fail("this is not the model's vocabulary");
}

static int find_token(const char* text, size_t length) {
  for (int token = kFirstWord; token < kVocabulary; ++token) {
    if (spellings[token][0] == length && memcmp(spellings[token] + 1, text, length) == 0) return token;
  }
  return kVocabulary;
}

static void add_token(int token) {
  if (token_count == kContext) fail("the question is longer than the context");
  if (token < kVocabulary) tokens[token_count++] = token;
}

/* Byte-pair encoding: neighbours are joined for as long as that makes a token, those with the lowest numbers first. */
static void add_word(const char* word, size_t length) {
  size_t starts[65], count = length;
  for (size_t i = 0; i <= length; ++i) starts[i] = i;
  for (;;) {
    int best = kVocabulary;
    size_t place = 0;
    for (size_t i = 0; i + 1 < count; ++i) {
      const int token = find_token(word + starts[i], starts[i + 2] - starts[i]);
      if (token >= best) continue;
      best = token;
      place = i + 1;
    }
    if (best == kVocabulary) break;
    memmove(starts + place, starts + place + 1, (count-- - place) * sizeof *starts);
  }
  for (size_t i = 0; i < count; ++i) add_token(find_token(word + starts[i], starts[i + 1] - starts[i]));
}

static int kind_of(unsigned char c) { return isalpha(c) || c > 127 ? 1 : isdigit(c) ? 2 : isspace(c) ? 3 : 4; }

/* A word is one digit, or a run of letters, blanks or signs. It takes the space before it, and an apostrophe. */
static void add_text(const char* text) {
  while (*text != '\0') {
    const int next = text[1] == '\0' ? 0 : kind_of(text[1]);
    const size_t lead = (*text == ' ' && (next == 1 || next == 4)) || (*text == '\'' && next == 1);
    const int kind = kind_of(text[lead]);
    size_t length = lead + 1;
    while (kind != 2 && length < 64 && text[length] != '\0' && kind_of(text[length]) == kind) ++length;
    add_word(text, length);
    text += length;
  }
}

static void add_turn(const char* speaker, const char* text) {
  add_token(kStart);
  add_text(speaker);
  if (text == NULL) return;
  add_text(text);
  add_token(kEnd);
  add_text("\n");
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char** argv) {
  if (argc < 3) fail("usage: generate VOCABULARY QUESTION [MOST_TOKENS]");
  if (!smollm2_supported()) fail("this processor lacks instructions that the model was compiled for");
  const long most = argc > 3 ? strtol(argv[3], NULL, 10) : kContext;
  read_vocabulary(argv[1]);
  add_turn("system\n", "You are a helpful AI assistant named SmolLM, trained by Hugging Face");
  add_turn("user\n", argv[2]);
  add_turn("assistant\n", NULL);

  ingot_pool* pool = ingot_pool_create(SMOLLM2_MAX_THREADS);
  void* results[] = {cache, logits}; /* the cache is an argument too, and is updated in place */
  const double start = now();
  int32_t position = 0;
  while (position < token_count) {
    const int is_long = token_count - position > kPrompt - kPhrase;
    const int32_t room = is_long ? kPrompt : kPhrase;
    const int32_t count = token_count - position < room ? token_count - position : room;
    const void* args[] = {tokens + position, &count, &position, cache};
    (is_long ? smollm2_prompt_run : smollm2_phrase_run)(args, results, scratch, pool);
    position += count;
  }
  const double middle = now();
  for (; position < kContext && position - token_count < most; ++position) {
    int32_t token = 0;
    float top = logits[0];
    for (int32_t other = 1; other < kVocabulary; ++other) {
      if (logits[other] > top) top = logits[token = other];
    }
    if (token == kEnd) break;
    fwrite(spellings[token] + 1, 1, spellings[token][0], stdout);
    fflush(stdout);
    const void* args[] = {&token, &position, cache};
    smollm2_next_run(args, results, scratch, pool);
  }
  fprintf(stderr, "\nread %d tokens at %.1f a second, and wrote %d at %.1f\n", token_count, token_count / (middle - start),
          position - token_count, (position - token_count) / (now() - middle));
  ingot_pool_destroy(pool);
  return 0;
}
