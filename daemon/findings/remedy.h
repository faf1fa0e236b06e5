/* The steps of a remedy. Their commands are safe to paste: a foreign name is quoted, and none
 * restarts anything unless its step says so. A word in capitals, such as COMMAND, is a placeholder.
 */
#pragma once

#include "daemon/findings/rule.h"

/* `command` and `undo` may be NULL. */
void advise(struct finding *finding, const char *action, const char *command, const char *undo);

/* Writes a kernel file, and undoes that by writing `present`. Returns false, and adds nothing, if
 * the present value is unknown or is the wanted one. */
bool advise_word(struct finding *finding, const char *action, const char *file, const char *wanted,
                 const char *present);
bool advise_number(struct finding *finding, const char *action, const char *file, double wanted,
                   double present);

/* The same for a file of khugepaged, for the THP defrag mode, and for a pool's nr_hugepages. */
bool advise_khugepaged(const struct rule_input *input, struct finding *finding, const char *action,
                       const char *name, double wanted, double present);
bool advise_defrag(const struct rule_input *input, struct finding *finding, const char *action,
                   const char *wanted);
bool advise_pool_size(struct finding *finding, const char *action, const struct hugetlb_pool *pool,
                      double pages);

/* The largest of the services read that has the finding's cgroup and process; or NULL. */
const struct service *finding_service(const struct facts *facts, const struct finding *finding);

/* Takes THPs from one program; the second only where the mode gives it any. */
void advise_base_pages_for(const struct rule_input *input, struct finding *finding);
void advise_opt_out(const struct rule_input *input, struct finding *finding);

/* Stops faults from waiting for compaction. Returns false if they do not wait. */
bool advise_no_waiting(const struct rule_input *input, struct finding *finding);

/* One step down for the whole host: always to madvise, or as the last resort madvise to never. */
void advise_less_thp(const struct rule_input *input, struct finding *finding);

/* Lets kcompactd keep more large blocks free. */
void advise_more_compaction(const struct rule_input *input, struct finding *finding);

/* The nodes with CPUs and memory, by number: systemd before 247 does not take "all". */
struct node_list {
    char text[128];
};
struct node_list nodes_to_interleave(const struct facts *facts);
