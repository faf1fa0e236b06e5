/* What the running kernel's BTF says of its tracepoints and enums. */
#pragma once

#include <linux/types.h>

#include "lib/base.h"
#include "probes/trace/shared.h"

struct btf;

/* A letter for each argument: p pointer, i int, n any other number. Empty if there is no such
 * tracepoint. */
struct signature {
    char letters[16];
};
struct signature kernel_signature(const struct btf *btf, const char *tracepoint);

/* Reads the places of the arguments off the signatures. */
struct argument_layout kernel_layout(const struct btf *btf);

/* The enumerator's value, or -1. */
int kernel_enum_value(const struct btf *btf, const char *type, const char *name);

/* Names the values from 0, in lower case and without the prefix. A value without a name gets its
 * number, and the last is "other". */
struct enum_name {
    char text[32];
};
void kernel_enum_names(const struct btf *btf, const char *type, const char *prefix,
                       struct enum_name *names, size_t count);
