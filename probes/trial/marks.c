#include "probes/trial/marks.h"

/* A daemon asks only about the largest processes of a service, which come first. */
#define MOST_MARKS 16

static void add_mark(struct trial_marks *marks, enum marked_kind kind, uint64_t id)
{
    size_t of_kind = 0;

    for (size_t i = 0; i < marks->count; i++) {
        if (marks->mark[i].kind == kind && marks->mark[i].id == id)
            return;
        of_kind += marks->mark[i].kind == kind;
    }
    if (id && of_kind < MOST_MARKS)
        *APPEND(marks->mark, marks->count) = (struct held_mark){ kind, id, -1 };
}

void marks_make(struct trial_marks *marks, const struct trial_plan *plan,
                const struct memory_watch *watch)
{
    for (size_t i = 0; i < plan->member_count; i++)
        if (plan->member[i].has_blocks)
            add_mark(marks, MARKED_PROCESS, (uint64_t)plan->member[i].process.pid);
    for (size_t i = 0; i < watch->cgroup_count; i++) {
        char path[CGROUP_PATH_SIZE];

        FORMAT(path, "%s", watch->cgroup[i].path);
        for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
            *end = '\0';
            add_mark(marks, MARKED_CGROUP, cgroup_read_id(&watch->tree, path));
        }
    }
    marks_renew(marks);
}

void marks_renew(struct trial_marks *marks)
{
    for (size_t i = 0; i < marks->count; i++)
        if (marks->mark[i].fd < 0)
            marks->mark[i].fd = trial_mark(marks->mark[i].kind, marks->mark[i].id);
}

void marks_free(struct trial_marks *marks)
{
    for (size_t i = 0; i < marks->count; i++)
        close_fd(&marks->mark[i].fd);
    free(marks->mark);
}
