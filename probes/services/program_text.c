#include "probes/services/program_text.h"

void program_text_add(struct program_text *text, const struct mapping *mapping, uint64_t thp_size)
{
    const double resident = or_zero(mapping->sizes.resident);
    const double huge = or_zero(mapping->sizes.thp_file) + or_zero(mapping->sizes.thp_shmem) +
                        or_zero(mapping->sizes.thp_anon);
    enum text_obstacle obstacle = TEXT_FILE_CACHE;

    if (!mapping->is_executable || !mapping->inode || mapping->is_shared)
        return;
    if (thp_size && mapping->end - mapping->start >= thp_size &&
        (mapping->start - mapping->offset) % thp_size)
        obstacle = TEXT_MISALIGNED;
    else if (thp_size && roundup(mapping->start, thp_size) + thp_size > mapping->end)
        obstacle = TEXT_TOO_SMALL;
    text->mapped += (double)(mapping->end - mapping->start);
    text->resident += resident;
    text->huge += huge;
    text->held_back[huge > 0 ? TEXT_TOO_SMALL : obstacle] += fmax(0, resident - huge);
}

enum text_obstacle program_text_obstacle(const struct program_text *text)
{
    enum text_obstacle most = TEXT_TOO_SMALL;

    for (enum text_obstacle each = 0; each < TEXT_OBSTACLES; each++)
        if (text->held_back[each] > text->held_back[most])
            most = each;
    return most;
}
