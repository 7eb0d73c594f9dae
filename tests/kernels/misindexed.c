/* A loop nest for conv2d. -DMISTAKE="name" plants one mistake in it. */
#include <string.h>

#include "conv_spec.h"

#define MAKES(name) (strcmp(MISTAKE, name) == 0)

CONV_SPEC_DECLARE(conv2d, "only=groups=1, dilations=1")

static int position(int output, int tap, int stride, int before) {
    if (MAKES("stride-on-taps")) return (output + tap) * stride - before;
    if (MAKES("pad-misapplied")) return output * stride + tap + before;
    return output * stride + tap - before;
}

static float one_output(const conv_spec_conv2d_params *p, const float *x, const float *w,
                        float sum, int i, int j) {
    int lowest = MAKES("bounds-off-by-one");
    for (int a = 0; a < p->kernel_h; a++) {
        for (int b = 0; b < p->kernel_w; b++) {
            int row = position(i, a, p->stride_h, p->pad_top);
            int column = position(j, b, p->stride_w, p->pad_left);
            long pixel = (long)row * (MAKES("row-length-wrong") ? p->height : p->width) + column;
            long tap = a * (MAKES("filter-row-length-wrong") ? p->kernel_h : p->kernel_w) + b;
            int inside = row >= lowest && row < p->height && column >= lowest && column < p->width;
            if (MAKES("column-unchecked")) inside = pixel >= 0 && pixel < p->height * p->width;
            if (!inside && MAKES("break-at-padding")) break;
            for (int c = 0; inside && c < p->channels; c++) {
                float term = x[pixel * p->channels + c] * w[(tap * p->channels + c) * p->filters];
                sum = MAKES("sum-overwritten") ? term : sum + term;
            }
        }
    }
    return sum;
}

int conv_spec_conv2d(const conv_spec_conv2d_params *p, const float *x, const float *w,
                     const float *bias, float *out) {
    for (int n = 0; n < p->batch; n++, x += (long)p->height * p->width * p->channels)
        for (int i = 0; i < p->out_height; i++)
            for (int j = 0; j < p->out_width; j++)
                for (int f = 0; f < p->filters; f++) {
                    float start = bias[MAKES("bias-of-the-column") ? j % p->filters : f];
                    *out++ = one_output(p, x, w + f, start, i, j);
                }
    return CONV_SPEC_OK;
}
