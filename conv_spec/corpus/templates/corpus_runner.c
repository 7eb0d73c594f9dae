/* The runner that corpus.h describes. It needs 64-bit doubles, and no maths library. */
#include "corpus.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* With weak symbols, the cases of an op that the kernel does not define are skipped. Define this
 * as 0 to get a link error instead, or if the kernel is in a static library. */
#ifndef CORPUS_WEAK
#if defined(__GNUC__) && defined(__ELF__)
#define CORPUS_WEAK 1
#else
#define CORPUS_WEAK 0
#endif
#endif

#define CORPUS_TYPES(X) \
    X(CORPUS_REAL, conv_spec_real) X(CORPUS_FLOAT32, float) X(CORPUS_FLOAT64, double) \
    X(CORPUS_INT8, int8_t) X(CORPUS_UINT8, uint8_t) X(CORPUS_INT16, int16_t) \
    X(CORPUS_INT32, int32_t) X(CORPUS_INT64, int64_t)
#define NAME(name, type) name,
typedef enum { CORPUS_TYPES(NAME) CORPUS_NO_TYPE } corpus_type;

/* One of the spec's axes, and how many elements a step along it moves in the kernel's layout. */
typedef struct {
    int32_t size, step;
} corpus_axis;

/* An array in the scratch space. */
typedef struct {
    corpus_type type;
    size_t offset;
    long count;
    int rank;
    const corpus_axis *axes;
} corpus_room;

/* An operand that is generated when its case runs. `patches` alternates indexes and values. */
typedef struct {
    corpus_room room;
    uint32_t seed, range;
    double low, scale;
    uint32_t choice_count;
    const double *choices;
    long patch_count;
    const double *patches;
} corpus_recipe;

typedef struct {
    const void *values;
    const corpus_recipe *recipe;
} corpus_operand;

/* `expected` and `allowed` hold every step-th output in the spec's order. No `allowed` means
 * exact, and `crc` then covers the outputs between. */
typedef struct {
    const char *name;
    int (*call)(const void *params, const void *const *in, void *out);
    const void *params;
    int operand_count;
    const corpus_operand *operands;
    corpus_room out;
    long step;
    const double *expected, *allowed;
    char nan_may_spread, has_crc;
    uint32_t crc;
} corpus_case;

#include "corpus_cases.h"

typedef char corpus_needs_64_bit_doubles[sizeof(double) == 8 ? 1 : -1];

/* A huge number in any float type, so an output that is left unwritten shows. */
#define POISON 0x7B

#define MEMBER(name, type) type name##_values[CORPUS_SCRATCH_BYTES / sizeof(type)];
static union {
    CORPUS_TYPES(MEMBER)
    unsigned char bytes[CORPUS_SCRATCH_BYTES];
} scratch;
static const corpus_room *current_output;

#define SIZE(name, type) sizeof(type),
static const size_t element_size[] = {CORPUS_TYPES(SIZE)};

#define ELEMENT(name, type) scratch.name##_values[room->offset / sizeof(type) + (size_t)at]
#define GET(name, type) case name: return (double)ELEMENT(name, type);
static double get(const corpus_room *room, long at) {
    switch (room->type) {
        CORPUS_TYPES(GET)
        default: return 0;
    }
}

#define PUT(name, type) case name: ELEMENT(name, type) = (type)value; break;
static void put(const corpus_room *room, long at, double value) {
    switch (room->type) {
        CORPUS_TYPES(PUT)
        default: break;
    }
}

/* Where the element that the spec counts as `index` lies in the kernel's layout. */
static long position(const corpus_room *room, long index) {
    long at = 0;
    for (int axis = room->rank - 1; axis >= 0; axis--) {
        at += index % room->axes[axis].size * room->axes[axis].step;
        index /= room->axes[axis].size;
    }
    return at;
}

static uint32_t portable_integer(uint32_t seed, uint32_t index) {
    uint32_t h = seed + (index + 1) * UINT32_C(0x9E3779B9);
    h = (h ^ (h >> 16)) * UINT32_C(0x85EBCA6B);
    h = (h ^ (h >> 13)) * UINT32_C(0xC2B2AE35);
    return h ^ (h >> 16);
}

static const void *generate(const corpus_recipe *recipe) {
    const corpus_room *room = &recipe->room;
    for (long i = 0; i < room->count; i++) {
        uint32_t h = portable_integer(recipe->seed, (uint32_t)i);
        put(room, position(room, i),
            recipe->choices ? recipe->choices[h % recipe->choice_count]
                            : (recipe->low + h % recipe->range) * recipe->scale);
    }
    for (long i = 0; i < recipe->patch_count; i++)
        put(room, position(room, (long)recipe->patches[2 * i]), recipe->patches[2 * i + 1]);
    return scratch.bytes + room->offset;
}

/* Special values are told by their bits, since -ffast-math drops tests such as x != x. */
#define SIGN (UINT64_C(1) << 63)
#define INFINITE (UINT64_C(0x7FF) << 52)
static uint64_t bits_of(double value) {
    volatile double opaque = value;
    double copy = opaque;
    uint64_t bits;
    memcpy(&bits, &copy, sizeof bits);
    return bits;
}

static int accepts(const corpus_case *c, double actual, double expected, double allowed) {
    uint64_t actual_size = bits_of(actual) & ~SIGN, expected_size = bits_of(expected) & ~SIGN;
    if (bits_of(allowed) == INFINITE) return 1;
    if (actual_size > INFINITE) return c->nan_may_spread || expected_size > INFINITE;
    if (actual_size == INFINITE || expected_size >= INFINITE)
        return bits_of(actual) == bits_of(expected);
    return actual - expected <= allowed && expected - actual <= allowed;
}

static uint32_t crc_of(const corpus_room *out) {
    uint32_t crc = UINT32_MAX;
    for (long i = 0; i < out->count; i++) {
        uint64_t bits = bits_of(get(out, position(out, i)));
        if (bits == SIGN) bits = 0;
        for (int bit = 0; bit < 64; bit++, bits >>= 1)
            crc = (crc >> 1) ^ ((crc ^ bits) & 1 ? UINT32_C(0xEDB88320) : 0);
    }
    return ~crc;
}

/* What is wrong with the output, or NULL. */
static const char *judge(const corpus_case *c, corpus_failure *failure) {
    for (long i = 0, k = 0; i < c->out.count; i += c->step, k++) {
        long at = position(&c->out, i);
        if (!accepts(c, get(&c->out, at), c->expected[k], c->allowed ? c->allowed[k] : 0)) {
            failure->index = at;
            failure->actual = get(&c->out, at);
            failure->expected = c->expected[k];
            return "a wrong value";
        }
    }
    return c->has_crc && crc_of(&c->out) != c->crc ? "a wrong value, found by checksum" : NULL;
}

/* Returns the kernel's status, and fills in `failure->problem` if the case fails. */
static int run_case(const corpus_case *c, corpus_failure *failure) {
    const void *in[CORPUS_MOST_OPERANDS];
    unsigned char *out = scratch.bytes + c->out.offset;
    size_t size = (size_t)c->out.count * element_size[c->out.type];
    for (int k = 0; k < c->operand_count; k++)
        in[k] = c->operands[k].recipe ? generate(c->operands[k].recipe) : c->operands[k].values;
    memset(out, POISON, size + CORPUS_GUARD_BYTES);
    current_output = &c->out;

    int status = c->call(c->params, in, out);
    if (status == CONV_SPEC_OK) {
        failure->outputs = c->out.count;
        failure->problem = judge(c, failure);
        for (size_t k = 0; k < CORPUS_GUARD_BYTES; k++)
            if (out[size + k] != POISON) failure->problem = "a write past the end of the output";
    } else if (status != CONV_SPEC_UNSUPPORTED) {
        failure->problem = "a status other than CONV_SPEC_OK";
    }
    return status;
}

double corpus_output(long index) { return get(current_output, index); }

corpus_totals corpus_run(void (*report)(const corpus_failure *failure)) {
    corpus_totals totals = {0, 0, 0};
    for (size_t group = 0; group < sizeof corpus_groups / sizeof corpus_groups[0]; group++) {
        for (size_t k = 0; k < corpus_groups[group].count; k++) {
            const corpus_case *c = &corpus_groups[group].cases[k];
            corpus_failure failure = {c->name, NULL, -1, 0, 0, 0};
            if (run_case(c, &failure) == CONV_SPEC_UNSUPPORTED) {
                totals.skipped++;
            } else if (!failure.problem) {
                totals.passed++;
            } else {
                totals.failed++;
                if (report) report(&failure);
            }
        }
    }
    return totals;
}

#ifndef CORPUS_NO_MAIN
#include <stdio.h>

/* The outputs of the first few failures of each op are enough to name a mistake. */
#ifndef CORPUS_OUTPUTS_PRINTED
#define CORPUS_OUTPUTS_PRINTED 4096
#endif

static void print_failure(const corpus_failure *failure) {
    static const char *last = "";
    static long room;
    if (strncmp(last, failure->name, strcspn(failure->name, "-") + 1)) room = CORPUS_OUTPUTS_PRINTED;
    last = failure->name;

    printf("# FAIL %s: %s", failure->name, failure->problem);
    if (failure->index >= 0)
        printf(": output %ld is %.9g, not %.9g", failure->index, failure->actual, failure->expected);
    if (failure->outputs && failure->outputs <= room) {
        room -= failure->outputs;
        printf("\n%s:", failure->name);
        for (long i = 0; i < failure->outputs; i++) printf(" %.17g", corpus_output(i));
    }
    printf("\n");
    fflush(stdout);
}

int main(void) {
    corpus_totals totals = corpus_run(print_failure);
    printf("# %ld passed, %ld failed, %ld skipped\n", totals.passed, totals.failed, totals.skipped);
    return totals.failed ? 1 : totals.passed ? 0 : 2;
}
#endif
