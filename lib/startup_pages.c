#include "lib/startup_pages.h"

#include <link.h>
#include <sys/mman.h>

#include "lib/base.h"

static int release_object(struct dl_phdr_info *object, size_t size, void *data)
{
    uintptr_t page = (uintptr_t)getpagesize();

    (void)size, (void)data;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t first = roundup(start, page), end = (start + segment->p_filesz) / page * page;

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
            madvise((void *)first, end - first, MADV_DONTNEED); /* NOLINT(*-no-int-to-ptr) */
    }
    return 0;
}

void release_startup_pages(void)
{
    dl_iterate_phdr(release_object, NULL);
}
