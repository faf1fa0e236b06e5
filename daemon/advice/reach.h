/* Which other services a change of the whole host reaches. */
#pragma once

#include "daemon/advice/change.h"

/* Both return false if it does nothing to that service. Otherwise `effect` says what, as the end of
 * a sentence that starts with the service's name. */
bool setting_reaches(const struct host_setting *setting, const struct service *service,
                     char effect[REASON_SIZE]);
bool pool_reaches(const struct service *service, const struct host_paging *paging,
                  char effect[REASON_SIZE]);

bool is_same_service(const struct service *a, const struct service *b);

/* Appends sentences on the services of the scan other than `own`. `setting` is NULL for the pool.
 */
void put_reached(struct text *text, const struct host_setting *setting,
                 const struct service_scan *others, const struct service *own);
