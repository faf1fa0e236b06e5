/* The lines of the kernel's log. */
#pragma once

/* The message of "<6>[  12.345678] message", or NULL if a program wrote the line. *time is NAN if
 * the line has none. */
char *kernel_message(char *line, double *time);
