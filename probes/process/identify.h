/* Which runtime a process has, by its name, the files that it maps and what is linked into it. */
#pragma once

#include "probes/process/runtimes.h"
#include "probes/process/smaps.h"

#define VARIABLE_NAME_SIZE 48

struct runtime_match {
    enum runtime_id id;
    char variable[VARIABLE_NAME_SIZE]; /* that it reads in place of the table's first; or empty */
};

/* The table's variable, under the name that this very program reads. */
struct variable runtime_variable(const struct runtime_match *match,
                                 const struct variable *variable);

/* What the mappings of one process show. Zero it first. */
struct runtime_signs {
    enum runtime_id runtime, c_library;
    bool has_data;
    uint64_t data_offset; /* of the first writable part of its executable */
    dev_t device;         /* that holds the executable */
    char libc[256];       /* the path of its C library */
    dev_t libc_device;
};
void runtime_note_mapping(struct runtime_signs *signs, const struct mapping *mapping);

/* The runtime of a process whose mappings have all been noted. */
struct runtime_match runtime_identify(struct root *root, const struct process *process,
                                      const struct runtime_signs *signs);

/* The same from its `maps`. Returns a negative errno, and then leaves *match alone. */
int runtime_find(struct root *root, const struct process *process, struct runtime_match *match);
