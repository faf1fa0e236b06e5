/* What subcommands write to the terminal, and to files. */
#pragma once

#include "lib/text.h"

/* Writes to standard output, or replaces a file. Both return the exit status, and say why. */
int print_text(const struct text *text);
int save_text(const struct text *text, const char *path);

/* Finds out before a long run whether save_text will work, without touching the file. Says why not.
 */
bool can_save(const char *path);

/* One line on standard error that replaces the last, if that is a terminal. NULL erases it. */
void show_progress(const char *doing);

/* Standard output is a terminal, and NO_COLOR is not set. */
bool wants_colour(void);
