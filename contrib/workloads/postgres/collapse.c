/* Preloaded into PostgreSQL, this puts its shared memory on THP for the thp backing.
 *
 * PostgreSQL never asks for THP, and few hosts give it to shared memory unasked. MADV_COLLAPSE
 * (Linux 6.1) does, without a change to the host. The memory is faulted in on every backing, so
 * that they start alike. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    const char *backing = getenv("THPMON_BACKING");
    size_t page = (size_t)getpagesize(), huge = page / sizeof(uint64_t) * page;
    char *room;

    if (address || size < huge || !(flags & MAP_SHARED) || !(flags & MAP_ANONYMOUS))
        return map(address, size, protection, flags, fd, offset);
    if (!backing || strcmp(backing, "thp") != 0)
        return map(NULL, size, protection, flags | MAP_POPULATE, fd, offset);

    /* A huge page can be mapped whole only at an aligned address. */
    room = map(NULL, size + huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return room;
    address = map(room + -(uintptr_t)room % huge, size, protection,
                  flags | MAP_FIXED | MAP_POPULATE, fd, offset);
    if (address != MAP_FAILED)
        madvise(address, size, MADV_COLLAPSE); /* thpmon shows how much of it worked */
    return address;
}
