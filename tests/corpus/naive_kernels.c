/* A plain conv2d, channels first. Each macro plants one fault. */
#include "conv_spec.h"

CONV_SPEC_DECLARE(conv2d, "layout=NCHW; filter_layout=OIHW; only=groups=1")

int conv_spec_conv2d(const conv_spec_conv2d_params *p, const conv_spec_real *x,
                     const conv_spec_real *w, const conv_spec_real *bias, conv_spec_real *out) {
    int top = p->pad_top, left = p->pad_left;
    int count = p->batch * p->filters * p->out_height * p->out_width;
#ifdef PADS_SWAPPED
    if (p->padding == CONV_SPEC_SAME) top = p->pad_bottom, left = p->pad_right;
#endif
    for (int at = 0; at < count; at++) {
        int column = at % p->out_width, row = at / p->out_width % p->out_height;
        int plane = at / (p->out_width * p->out_height), f = plane % p->filters;
        double sum = bias[f];
        for (int c = 0; c < p->channels; c++) {
            const conv_spec_real *image =
                x + (plane / p->filters * p->channels + c) * p->height * p->width;
            const conv_spec_real *taps = w + (f * p->channels + c) * p->kernel_h * p->kernel_w;
            for (int tap = 0; tap < p->kernel_h * p->kernel_w; tap++) {
                int i = row * p->stride_h + tap / p->kernel_w * p->dilation_h - top;
                int j = column * p->stride_w + tap % p->kernel_w * p->dilation_w - left;
                if (i >= 0 && i < p->height && j >= 0 && j < p->width)
                    sum += (double)image[i * p->width + j] * taps[tap];
            }
        }
        out[at] = (conv_spec_real)sum;
    }
#ifdef ONE_WRONG
    if (count > 500) out[count - 1] += 1;
#endif
#ifdef OVERRUNS
    out[count] = 0;
#endif
    return CONV_SPEC_OK;
}
