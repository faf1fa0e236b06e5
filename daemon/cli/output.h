/* What subcommands write to the terminal, and to files. */
#pragma once

#include "lib/text.h"
#include "probes/measure/result.h"

/* Write to standard output, and replace the file of --plot, if there is one. Both return the exit
 * status, and log a failure. */
int print_text(const struct text *text);
int save_plot(const struct results *results, const char *path);

/* As print_text. After a hangup, what cannot be written goes to a new file thpmon-PID.out. */
int print_results(const struct text *text);

/* Whether save_plot will work, for before a long run. Logs why not, and leaves the file alone. */
bool can_save(const char *path);

/* One line on standard error that replaces the last, if that is a terminal. NULL erases it. */
void show_progress(const char *doing);

/* Standard output is a terminal, and NO_COLOR is not set. */
bool wants_colour(void);
