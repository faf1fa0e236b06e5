/* The daemon's past: the timeline in memory, the days on disk, and the log's lines about both. */
#pragma once

#include "daemon/http/exchange.h"
#include "daemon/serve/storage.h"

/* Adds a reading. `in_round`: a round has run since the one before. */
void history_add(struct daemon *daemon, const struct facts *facts, const struct delta *delta,
                 const struct report *report, bool in_round);

/* After the reading at the end of the round that began at the wall time `started`. */
void history_end_round(struct daemon *daemon, double started);

/* Whether history is kept on disk, for how long, and what is wrong with that. Never NULL. */
const struct storage_state *history_storage(const struct daemon *daemon);

/* Reads since= and until=; without the former the span lasts `usual` seconds. If they are wrong it
 * replies with the error, and returns false. */
bool history_read_span(struct exchange *exchange, double usual, struct span *span);

/* Has `put` write the reply from the span's minutes, the stored ones included. If those are needed,
 * `put` runs in a fork of the daemon that has no descriptors: gather all else into `data` first,
 * and change nothing in `put`. If the disk does not answer in time, the reply is status 503;
 * without `needs_all`, `put` gets what memory has instead, with `trouble`. */
void history_reply(struct exchange *exchange, struct span span, bool needs_all,
                   void (*put)(struct exchange *exchange, const struct minutes *minutes,
                               void *data),
                   void *data);
