/* The executable code that a process maps from its program and its libraries. */
#pragma once

#include "probes/process/smaps.h"

enum text_obstacle {
    TEXT_TOO_SMALL,  /* its mappings hold no whole huge page */
    TEXT_MISALIGNED, /* address and file offset disagree, as they do for most PIE programs */
    TEXT_FILE_CACHE, /* the filesystem has not cached it in huge pages */
    TEXT_OBSTACLES
};

/* In bytes. Zero-initialised is empty. */
struct program_text {
    double mapped, resident, huge;
    double held_back[TEXT_OBSTACLES]; /* the rest of what is resident */
};

/* Leaves out any mapping that is no such code. */
void program_text_add(struct program_text *text, const struct mapping *mapping, uint64_t thp_size);

enum text_obstacle program_text_obstacle(const struct program_text *text);
