/* Aligned columns and wrapped paragraphs for a terminal. */
#pragma once

#include "lib/text.h"

enum tint {
    PLAIN,
    BOLD,
    DIM,
    GOOD,
    WARN,
    BAD
};

/* Set `align` and zero the rest. It has a letter for each column: l for left, r for right. */
struct table {
    const char *align;
    struct table_cell {
        enum tint tint;
        char *text;
    } * cells;
    size_t count;
};

/* Cells fill the rows from left to right, and are cleaned. */
void table_cell(struct table *table, enum tint tint, const char *format, ...) PRINTF(3, 4);
#define table_text(table, string) table_cell(table, PLAIN, "%s", string)

/* A bold row of the given titles, which are separated by "|". */
void table_titles(struct table *table, const char *titles);

/* Appends the table and frees its cells. A column that is empty below its title is left out. */
void table_render(struct text *text, struct table *table, size_t indent, bool colour);

/* Appends a cleaned paragraph and a newline. `first` starts its first line; the later ones are
 * indented as far. A word that is longer than a line stays whole. */
void text_wrap(struct text *text, const char *first, const char *paragraph, size_t width);

/* The same within FOLD_WIDTH: a word longer than a line, as a cgroup's path can be, is cut. */
#define FOLD_WIDTH 80
void text_fold(struct text *text, const char *first, const char *paragraph);

void text_tinted(struct text *text, enum tint tint, bool colour, const char *string);
