#pragma once

#include "lib/text.h"

/* Seconds for which a daemon waits for a pipe that was given as a file. */
#define PIPE_PATIENCE 3

/* Reads a small text file that a person saved: without its byte-order mark, and with every kind of
 * line ending as a newline. A pipe must end within `patience` seconds. On failure `error` names
 * the file and the cause. */
bool read_text_file(const char *path, size_t limit, double patience, struct text *text,
                    char error[REASON_SIZE]);

/* Whether the path names a pipe such as a shell's <(...), which is empty when it is read again. */
bool is_anonymous_pipe(const char *path);
