/* A trial: a running service is measured as it is, and then in pairs of turns on base and on huge
 * pages. A coin orders each pair, so no drift or rhythm of the load can favour one page size. */
#pragma once

#include "probes/trial/restore.h"
#include "probes/trial/turns.h"

struct trial {
    /* Set by the owner, who zeroes the rest. */
    struct root *root;
    const char *name;
    const char *cgroup;
    const char *counter, *latency; /* shell commands; may be empty */
    double budget, max_pause;
    bool is_control, ignores_policy;
    const volatile sig_atomic_t *interrupted;
    const volatile sig_atomic_t *gives_up; /* on waiting for a child, to put the pages back */
    void (*progress)(const char *doing);

    /* From trial_prepare. */
    struct trial_plan plan;
    struct memory_watch watch;
    double turn_seconds, switch_seconds; /* the second is a guess */
    double latency_seconds;              /* that its command takes */

    /* From trial_run. */
    struct turns turns;
    struct trial_outcome outcome;
    char stopped[REASON_SIZE]; /* why it was cut short; else empty */
    double seconds, longest_pause;
    double needed_budget;  /* a guess at what would give a verdict; NAN if time is not the lack */
    double forked_seconds; /* for which it waited for a child of the service */
    double memory_found, memory_left;
    double huge_found, huge_left;
    struct trial_traces traces;
};

/* Changes nothing. Fails, with the cause, if a trial is impossible or would not be safe. */
bool trial_prepare(struct trial *trial, const struct process_list *processes,
                   char error[REASON_SIZE]);

/* Tries the two commands once, and makes the turns long enough for them. */
bool trial_try_counter(struct trial *trial, char error[REASON_SIZE]);

/* Takes the turns, and puts the pages back however they end. */
void trial_run(struct trial *trial);

static inline bool trial_left_as_found(const struct trial *trial)
{
    return traces_are_negligible(&trial->traces, trial->memory_found);
}

void trial_free(struct trial *trial);
