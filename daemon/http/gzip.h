#pragma once

#include "lib/text.h"

/* Zero-initialised is ready. It keeps its memory from one reply to the next. */
struct gzip {
    struct libdeflate_compressor *compressor;
    struct text output;
};

/* Whether an Accept-Encoding header, which may be NULL, asks for gzip. */
bool gzip_accepted(const char *header);

/* The result lasts until the next call. */
const struct text *gzip_compress(struct gzip *gzip, const struct text *input);
void gzip_free(struct gzip *gzip);
