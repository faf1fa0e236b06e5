#pragma once

#include "lib/text.h"

/* Reads a small text file that a person saved: without its byte-order mark, and with every kind of
 * line ending as a newline. On failure `error` names the file and the cause. */
bool read_text_file(const char *path, size_t limit, struct text *text, char error[REASON_SIZE]);
