/* A section of a program's or a library's file. */
#pragma once

#include "lib/base.h"

/* Pieces overlap by this much, so that no shorter text is missed at a seam. */
#define ELF_OVERLAP 128

/* Hands over the first 16 MiB of the section, in pieces. Returns false if the file is no 64-bit ELF
 * file, or lacks the section. */
bool elf_read_section(int fd, const char *name,
                      void (*on_piece)(void *data, const char *piece, size_t length), void *data);
