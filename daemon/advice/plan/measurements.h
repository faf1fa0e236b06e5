/* What saved results of trial and compare say about a service. */
#pragma once

#include "probes/measure/document.h"
#include "probes/services/service.h"

/* Zero-initialised is empty. */
struct measurements {
    struct measurement_file {
        const char *path;
        struct saved_document document;
    } * file;
    size_t count;
};

/* Adds each document of the file. The path must outlast them. */
bool measurements_load(struct measurements *all, const char *path, char error[REASON_SIZE]);
void measurements_free(struct measurements *all);

struct measured_gain {
    const char *path;        /* NULL if nothing has measured the service */
    const char *command;     /* "trial" or "compare" */
    struct interval speedup; /* of huge pages over base pages */
    bool has_a_loss;         /* another figure, such as a latency, got worse */
};

/* By the last document that is about that service and no other of the scan, and that measured the
 * kind of huge page that it would be given. */
struct measured_gain measured_gain_of(const struct measurements *all,
                                      const struct service_scan *scan,
                                      const struct service *service);

/* How many services of the scan a document could be about. */
size_t measurement_matches(const struct measurement_file *file, const struct service_scan *scan);
