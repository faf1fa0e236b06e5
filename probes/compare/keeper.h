/* The keeper's hold on the processes of one run: their output, their end, and what they used. */
#pragma once

#include <poll.h>

#include "probes/compare/run.h"

enum output_stream {
    STANDARD_OUTPUT,
    STANDARD_ERROR,
    PREPARE_OUTPUT,
    SERVER_OUTPUT,
    READY_OUTPUT,
    STREAMS
};

struct keeper {
    const struct program *program;
    struct program_run *run;
    struct pollfd watched[STREAMS + 1]; /* the last one is for signals */
    struct line_reader output[STREAMS];
    struct metric_match match[MAX_METRICS];
    bool stopping, counting;

    pid_t pid; /* of what keeper_execute runs; 0 once it is reaped */
    int status;
    double start, end;

    pid_t server; /* its first process; 0 once that is reaped */
    int server_status;

    struct root root;
    struct process_list tree; /* of the program or the server */
    double next_listing;
    double smaller_before; /* the host's THPs of the backing's size, before the program started */
};

/* Keeps the first cause. */
void run_fail(struct program_run *run, const char *format, ...) PRINTF(2, 3);

/* For a wait status other than 0. */
void run_fail_by_status(struct program_run *run, const char *name, int status);

/* Returns the end to write to. */
int keeper_open_stream(struct keeper *keeper, enum output_stream stream);

/* For a shell command with no input, whose output all goes to that stream. */
struct spawn keeper_shell(struct keeper *keeper, const char *const arguments[4],
                          enum output_stream stream);

/* Starts it, and closes the descriptors. Returns its pid, or fails the run and returns 0. */
pid_t keeper_spawn(struct keeper *keeper, struct spawn *spawn, const char *name, bool on_backing);

/* Waits until keeper->pid has ended, the run is to stop, or the deadline has come. */
void keeper_await(struct keeper *keeper, double deadline, bool sampled);

/* Waits for output or a signal, and deals with it. */
void keeper_wait(struct keeper *keeper, double until);

/* Adds the memory of the program or the server to the run's peak. */
void keeper_sample(struct keeper *keeper);

/* Ends them all, and reads what is left of their output. */
void keeper_end_all(struct keeper *keeper);

/* Returns whether any child is left. Orphans become our children, so that means any process. */
bool keeper_reap(struct keeper *keeper);
