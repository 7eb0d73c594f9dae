/* Kernels for `conv-spec check kernels.c`. Replace the loops with calls of your own, and give
 * your other sources after this one. conv_spec.h lists every op. */
#include <math.h>
#include <stddef.h>

#include "conv_spec.h"

/* Say what the kernel offers. Other layouts: "layout=NCHW; filter_layout=OIHW; only=..." */
CONV_SPEC_DECLARE(conv2d, "only=groups=1")

int conv_spec_conv2d(const conv_spec_conv2d_params *p, const float *x, const float *w,
                     const float *bias, float *out) {
    for (int n = 0; n < p->batch; n++)
    for (int i = 0; i < p->out_height; i++)
    for (int j = 0; j < p->out_width; j++, out += p->filters) {
        for (int f = 0; f < p->filters; f++) out[f] = bias[f];
        for (int a = 0; a < p->kernel_h; a++)
        for (int b = 0; b < p->kernel_w; b++) {
            int row = i * p->stride_h + a * p->dilation_h - p->pad_top;
            int column = j * p->stride_w + b * p->dilation_w - p->pad_left;
            if (row < 0 || row >= p->height || column < 0 || column >= p->width) continue;
            const float *pixel = x + (((size_t)n * p->height + row) * p->width + column) * p->channels;
            const float *tap = w + ((size_t)a * p->kernel_w + b) * p->channels * p->filters;
            for (int c = 0; c < p->channels; c++, tap += p->filters)
                for (int f = 0; f < p->filters; f++) out[f] += pixel[c] * tap[f];
        }
    }
    return CONV_SPEC_OK;
}

int conv_spec_max_pool2d(const conv_spec_max_pool2d_params *p, const float *x, float *out) {
    for (int n = 0; n < p->batch; n++)
    for (int i = 0; i < p->out_height; i++)
    for (int j = 0; j < p->out_width; j++, out += p->channels) {
        for (int c = 0; c < p->channels; c++) out[c] = -INFINITY;
        for (int a = 0; a < p->kernel_h; a++)
        for (int b = 0; b < p->kernel_w; b++) {
            int row = i * p->stride_h + a - p->pad_top;
            int column = j * p->stride_w + b - p->pad_left;
            if (row < 0 || row >= p->height || column < 0 || column >= p->width) continue;
            const float *pixel = x + (((size_t)n * p->height + row) * p->width + column) * p->channels;
            for (int c = 0; c < p->channels; c++)
                if (pixel[c] > out[c]) out[c] = pixel[c];
        }
    }
    return CONV_SPEC_OK;
}
