/* A growing array of borrowed strings. */
#pragma once

#include "lib/base.h"

/* Zero-initialised is empty. */
struct list {
    const char **item; /* ends with NULL, unless it is NULL itself */
    size_t count;
};

void list_add(struct list *list, const char *item);
void list_free(struct list *list);
