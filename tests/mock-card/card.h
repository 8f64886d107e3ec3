// A made-up card is the file $MOCK_DIR/cardN, with a line for each of its fields. `plug` writes it.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIELD_SIZE = 80 };
enum field { ID, NAME, DRIVER, CAPTURE, PLAYBACK };

static inline void card_path(int card, const char *suffix, char path[PATH_MAX]) {
  const char *folder = getenv("MOCK_DIR");
  snprintf(path, PATH_MAX, "%s/card%d%s", folder ? folder : "", card, suffix);
}

// False if the card is not plugged in, or the field is empty.
static inline bool card_field(int card, enum field field, char value[FIELD_SIZE]) {
  char path[PATH_MAX];
  card_path(card, "", path);
  value[0] = 0;
  FILE *file = fopen(path, "re");
  if (!file)
    return false;
  for (int line = 0; line <= (int)field; line++)
    if (!fgets(value, FIELD_SIZE, file))
      value[0] = 0;
  fclose(file);
  value[strcspn(value, "\n")] = 0;
  return value[0];
}
