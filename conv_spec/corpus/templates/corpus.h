/* Runs conv-spec's corpus on the entry points of conv_spec.h. C99, and nothing is allocated.
 *
 *   cc -std=c99 -I DIR DIR/corpus_runner.c kernel.c -o runner && ./runner
 *
 * On a board, define CORPUS_NO_MAIN, which also leaves out stdio, and call corpus_run.
 */
#ifndef CORPUS_H
#define CORPUS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const char *name;    /* The case's id. */
    const char *problem; /* What went wrong. */
    long index;          /* Of the first wrong output, in the kernel's layout, or -1. */
    double actual, expected;
    long outputs; /* How many corpus_output can give. */
} corpus_failure;

typedef struct {
    long passed, failed, skipped;
} corpus_totals;

/* Runs each case and tells `report`, which may be NULL, of each failure. The kernel conforms if
 * nothing failed and something passed. */
corpus_totals corpus_run(void (*report)(const corpus_failure *failure));

/* Within `report`: one of the kernel's outputs. `conv-spec corpus verify` names the mistake from
 * a log that holds the case's name and then all of them. */
double corpus_output(long index);

#ifdef __cplusplus
}
#endif
#endif
