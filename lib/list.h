/* A growing array of strings. */
#pragma once

#include "lib/base.h"

/* Zero-initialised is empty. */
struct list {
    const char **item; /* ends with NULL, unless it is NULL itself */
    size_t count;
};

void list_add(struct list *list, const char *item);
void list_free(struct list *list);

/* For a list that owns its strings. */
void list_free_items(struct list *list);
