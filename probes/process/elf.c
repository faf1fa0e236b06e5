#include "probes/process/elf.h"

#include <elf.h>

#define PIECE (256 * KIB)
#define MOST_READ (16 * MIB)
#define MOST_SECTIONS 256

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
    return offset <= INT64_MAX - size && pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

static bool find_section(int fd, const char *name, Elf64_Shdr *found)
{
    Elf64_Shdr sections[MOST_SECTIONS];
    const size_t size = strlen(name) + 1;
    Elf64_Ehdr header;

    if (!read_at(fd, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shnum > MOST_SECTIONS ||
        header.e_shstrndx >= header.e_shnum ||
        !read_at(fd, sections, header.e_shnum * sizeof *sections, header.e_shoff))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        char own[32];

        assert(size <= sizeof own);
        if (read_at(fd, own, size, sections[header.e_shstrndx].sh_offset + sections[i].sh_name) &&
            memcmp(own, name, size) == 0) {
            *found = sections[i];
            return true;
        }
    }
    return false;
}

bool elf_read_section(int fd, const char *name,
                      void (*on_piece)(void *data, const char *piece, size_t length), void *data)
{
    CLEANUP(free_pointer) char *piece = check_alloc(malloc(PIECE + ELF_OVERLAP));
    Elf64_Shdr section;

    if (!find_section(fd, name, &section))
        return false;
    for (uint64_t done = 0; done < MIN(section.sh_size, MOST_READ); done += PIECE) {
        const size_t length = MIN(PIECE + ELF_OVERLAP, section.sh_size - done);

        if (!read_at(fd, piece, length, section.sh_offset + done))
            return false;
        on_piece(data, piece, length);
    }
    return true;
}
