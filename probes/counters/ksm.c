/* Kernel samepage merging, which splits each THP in which it finds a page to merge. */
#include "probes/counters/fields.h"

#define AT(member) offsetof(struct ksm, member)
static const struct field ksm_fields[] = {
    { "run", AT(run), M_KSM_RUN },
    { "pages_sharing", AT(pages_saved), M_KSM_SAVED_PAGES },
    { 0 },
};

static int read_ksm(struct collection *collection)
{
    struct ksm *ksm = &collection->facts->ksm;
    const int r =
        fields_read_files(ksm, ksm_fields, collection->root, ROOT_KEEP_OPEN, KSM_DIRECTORY);

    fields_export(ksm, ksm_fields, &collection->samples, NULL);
    return optional(r);
}

const struct collector ksm_collector = { read_ksm, RECORD(ksm) };
