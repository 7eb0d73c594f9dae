/* A relu that dies as HOW says when it gets 7 channels, and is wrong for a batch of 3.
 * With PIPE defined it is a program. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void die(const char *how) {
    if (!strcmp(how, "segfault")) *(volatile int *)8 = 1;
    if (!strcmp(how, "abort")) abort();
    if (!strcmp(how, "exit")) exit(0);
    if (!strcmp(how, "loop")) for (volatile int spin = 0;; spin = !spin) {}
    while (!strcmp(how, "allocate")) {
        volatile char *block = malloc(1 << 22);
        for (int at = 0; at < 1 << 22; at += 1024) block[at] = 1;
    }
    for (int line = 0; line < 20000; line++) printf("a flood of printing, line %d\n", line);
}

static void relu(int batch, int channels, long count, const float *x, float *out) {
    if (channels == 7) die(HOW);
    for (long i = 0; i < count; i++) out[i] = (x[i] > 0 ? x[i] : 0) + (batch == 3);
}

#ifdef PIPE
static long field(const char *line, const char *name) {
    return atol(strstr(line, name) + strlen(name));
}

int main(void) {
    char line[1024];
    printf("@conv-spec protocol 1\n@conv-spec op relu\n@conv-spec ready\n");
    while (!fflush(stdout) && fgets(line, sizeof line, stdin)) {
        long count = field(line, "x_count=");
        float *x = malloc(count * sizeof *x);
        if (fread(x, sizeof *x, count, stdin) != (size_t)count) return 1;
        relu(field(line, "batch="), field(line, "channels="), count, x, x);
        printf("@conv-spec result %ld\n", count);
        fwrite(x, sizeof *x, count, stdout);
        free(x);
    }
    return 0;
}
#else
#include "conv_spec.h"

int conv_spec_relu(const conv_spec_relu_params *p, const float *x, float *out) {
    relu(p->batch, p->channels, (long)p->batch * p->height * p->width * p->channels, x, out);
    return CONV_SPEC_OK;
}
#endif
