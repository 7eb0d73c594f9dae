/* int8 kernels as a microcontroller library has them: one sample, OHWI filters, and LiteRT's
 * multipliers and shifts. shim.c connects them to conv-spec. */
#include "kernels.h"

static int32_t requantize(int32_t sum, int32_t multiplier, int32_t shift) {
#ifdef SINGLE_ROUNDING
    return (int32_t)((((int64_t)sum * multiplier >> (30 - shift)) + 1) >> 1);
#else
    int left = shift > 0 ? shift : 0, right = shift > 0 ? 0 : -shift;
    int64_t high = ((int64_t)sum * (1 << left) * multiplier + (1 << 30)) >> 31;
    int64_t half = ((int64_t)1 << right) >> 1;
    return (int32_t)(high < 0 ? -((half - high) >> right) : (high + half) >> right);
#endif
}

static int8_t clamp(int32_t value, const quantization *q) {
    return (int8_t)(value < q->low ? q->low : value > q->high ? q->high : value);
}

static int8_t finish(int32_t sum, int channel, const quantization *q) {
    return clamp(requantize(sum, q->multiplier[channel], q->shift[channel]) + q->output_offset, q);
}

/* The pixel under a tap, or NULL in the padding. */
static const int8_t *pixel(const window *g, const int8_t *x, int i, int j, int a, int b) {
    int row = i * g->stride_h + a * g->dilation_h - g->pad_top;
    int column = j * g->stride_w + b * g->dilation_w - g->pad_left;
    if (row < 0 || row >= g->height || column < 0 || column >= g->width) return 0;
    return x + (row * g->width + column) * g->channels;
}

void convolve_s8(const window *g, const quantization *q, int filters, const int8_t *x,
                 const int8_t *w, const int32_t *bias, int8_t *out) {
    for (int i = 0; i < g->out_height; i++)
        for (int j = 0; j < g->out_width; j++)
            for (int f = 0; f < filters; f++) {
                int32_t sum = bias[f];
                for (int a = 0; a < g->kernel_h; a++)
                    for (int b = 0; b < g->kernel_w; b++) {
                        const int8_t *in = pixel(g, x, i, j, a, b);
                        const int8_t *tap = w + ((f * g->kernel_h + a) * g->kernel_w + b) * g->channels;
                        for (int c = 0; in && c < g->channels; c++)
                            sum += (in[c] + q->input_offset) * tap[c];
                    }
                *out++ = finish(sum, f, q);
            }
}

void depthwise_s8(const window *g, const quantization *q, int per_input, const int8_t *x,
                  const int8_t *w, const int32_t *bias, int8_t *out) {
    int outputs = g->channels * per_input;
    for (int i = 0; i < g->out_height; i++)
        for (int j = 0; j < g->out_width; j++)
            for (int o = 0; o < outputs; o++) {
                int32_t total = bias[o];
                for (int a = 0; a < g->kernel_h; a++)
                    for (int b = 0; b < g->kernel_w; b++) {
                        const int8_t *in = pixel(g, x, i, j, a, b);
                        int8_t weight = w[(a * g->kernel_w + b) * outputs + o];
                        if (in) total += (in[o / per_input] + q->input_offset) * weight;
                    }
                *out++ = finish(total, o, q);
            }
}

void fully_connected_s8(const quantization *q, int inputs, int units, const int8_t *x,
                        const int8_t *w, const int32_t *bias, int8_t *out) {
    for (int u = 0; u < units; u++) {
        int32_t dot = bias[u];
        for (int k = 0; k < inputs; k++) dot += (x[k] + q->input_offset) * w[u * inputs + k];
        out[u] = finish(dot, u, q);
    }
}

void pool_s8(const window *g, const quantization *q, int averages, const int8_t *x, int8_t *out) {
    for (int i = 0; i < g->out_height; i++)
        for (int j = 0; j < g->out_width; j++)
            for (int c = 0; c < g->channels; c++) {
                int32_t added = 0, count = 0, largest = -128;
                for (int a = 0; a < g->kernel_h; a++)
                    for (int b = 0; b < g->kernel_w; b++) {
                        const int8_t *in = pixel(g, x, i, j, a, b);
                        if (!in) continue;
                        added += in[c], count++;
                        if (in[c] > largest) largest = in[c];
                    }
                int32_t mean = (added + (added > 0 ? count / 2 : -count / 2)) / count;
                *out++ = clamp(averages ? mean : largest, q);
            }
}
