/* A kernel behind the pipe protocol:
 *   cc -O2 pipe_kernel.c -o pipe_kernel && conv-spec check --exec ./pipe_kernel */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char line[4096];

static long field(const char *name) {
    char key[64];
    snprintf(key, sizeof key, " %s=", name);
    return atol(strstr(line, key) + strlen(key));
}

static float *read_array(const char *count_name) {
    size_t count = (size_t)field(count_name);
    float *values = malloc(count * sizeof *values);
    if (!values || fread(values, sizeof *values, count, stdin) != count) exit(1);
    return values;
}

static void dense(const float *x, const float *w, const float *bias, float *out) {
    long batch = field("batch"), terms = field("terms"), filters = field("filters");
    for (long n = 0; n < batch; n++)
        for (long f = 0; f < filters; f++) {
            float sum = bias[f];
            for (long t = 0; t < terms; t++) sum += x[n * terms + t] * w[t * filters + f];
            out[n * filters + f] = sum;
        }
}

int main(void) {
    printf("@conv-spec protocol 1\n@conv-spec op dense\n@conv-spec ready\n");
    fflush(stdout);
    while (fgets(line, sizeof line, stdin)) {
        float *x = read_array("x_count");
        float *w = read_array("w_count");
        float *bias = read_array("bias_count");
        size_t count = (size_t)field("out_count");
        float *out = malloc(count * sizeof *out);
        dense(x, w, bias, out);
        printf("@conv-spec result %zu\n", count);
        fwrite(out, sizeof *out, count, stdout);
        fflush(stdout);
        free(x), free(w), free(bias), free(out);
    }
    return 0;
}
