/* Beneath root.h: fetches root->path into root->content in as few system calls as is safe. */
#pragma once

#include "probes/host/root.h"

/* A directory's content is its names in natural order, each ending in NUL. Returns -errno. */
int root_load(struct root *root, bool is_directory);
bool root_can_open(struct root *root);
void root_forget(struct root *root);

/* Takes a copy of a directory's content. */
void names_split(struct names *names, const struct text *content);
