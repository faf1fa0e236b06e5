/* Parses saved results one at a time. As a whole tree, a file could take forty times its size. */
#pragma once

#include "lib/json.h"
#include "probes/measure/result.h"

struct document_reader {
    const char *start, *end, *at; /* the text ends in NUL */
    size_t results;               /* read so far */
};

struct saved_document {
    cJSON *head; /* all its members but the results */
    struct results results;
};

bool document_follows(struct document_reader *reader);

/* Reads the next document. Free it even if this fails. */
bool document_read(struct document_reader *reader, struct saved_document *document,
                   char error[REASON_SIZE]);
void saved_document_free(struct saved_document *document);
