/* conv-spec check examples/int8/shim.c examples/int8/kernels.c */
#include "conv_spec.h"
#include "kernels.h"

#define WINDOW &(window){p->height, p->width, p->channels, p->out_height, p->out_width, \
    p->kernel_h, p->kernel_w, p->stride_h, p->stride_w, p->dilation_h, p->dilation_w, \
    p->pad_top, p->pad_left}
#define CLAMP &(quantization){.low = p->activation_min, .high = p->activation_max}
#define QUANTIZATION &(quantization){p->activation_min, p->activation_max, p->input_offset, \
    p->output_offset, multiplier, shift}
#define ARRAYS const int8_t *x, const int8_t *w, const int32_t *bias, const int32_t *multiplier, \
    const int32_t *shift, const float *scale, int8_t *out

CONV_SPEC_DECLARE(conv2d_int8, "layout=HWC; filter_layout=OHWI; only=groups=1")
int conv_spec_conv2d_int8(const conv_spec_conv2d_int8_params *p, ARRAYS) {
    convolve_s8(WINDOW, QUANTIZATION, p->filters, x, w, bias, out);
    return CONV_SPEC_OK;
}

CONV_SPEC_DECLARE(depthwise_conv2d_int8, "layout=HWC")
int conv_spec_depthwise_conv2d_int8(const conv_spec_depthwise_conv2d_int8_params *p, ARRAYS) {
    depthwise_s8(WINDOW, QUANTIZATION, p->multiplier, x, w, bias, out);
    return CONV_SPEC_OK;
}

CONV_SPEC_DECLARE(dense_int8, "layout=HWC; filter_layout=OI")
int conv_spec_dense_int8(const conv_spec_dense_int8_params *p, ARRAYS) {
    fully_connected_s8(QUANTIZATION, p->terms, p->filters, x, w, bias, out);
    return CONV_SPEC_OK;
}

CONV_SPEC_DECLARE(max_pool2d_int8, "layout=HWC")
int conv_spec_max_pool2d_int8(const conv_spec_max_pool2d_int8_params *p, const int8_t *x,
                              int8_t *out) {
    pool_s8(WINDOW, CLAMP, 0, x, out);
    return CONV_SPEC_OK;
}

CONV_SPEC_DECLARE(avg_pool2d_int8, "layout=HWC")
int conv_spec_avg_pool2d_int8(const conv_spec_avg_pool2d_int8_params *p, const int8_t *x,
                              int8_t *out) {
    pool_s8(WINDOW, CLAMP, 1, x, out);
    return CONV_SPEC_OK;
}
