/* The start of a binary PPM image with 8 bits to a channel, for the examples in C. */
#pragma once

#include <stdio.h>

/* Gives 0 if there is none, or it is unreasonably large. */
static size_t ppm_number(FILE* file) {
  size_t number = 0;
  while (fscanf(file, " %zu", &number) == 0 && getc(file) == '#') {
    if (fscanf(file, "%*[^\n]") == EOF) break;
  }
  return number <= 65535 ? number : 0;
}

/* Leaves the file at the first pixel. Gives 0 if it is not such an image. */
static int ppm_read_header(FILE* file, size_t* width, size_t* height) {
  if (getc(file) != 'P' || getc(file) != '6') return 0;
  *width = ppm_number(file);
  *height = ppm_number(file);
  return *width > 0 && *height > 0 && ppm_number(file) == 255 && getc(file) != EOF;
}
