#include <stdint.h>

typedef struct {
    int height, width, channels, out_height, out_width, kernel_h, kernel_w, stride_h, stride_w,
        dilation_h, dilation_w, pad_top, pad_left;
} window;

typedef struct {
    int32_t low, high, input_offset, output_offset;
    const int32_t *multiplier, *shift;
} quantization;

void convolve_s8(const window *g, const quantization *q, int filters, const int8_t *x,
                 const int8_t *w, const int32_t *bias, int8_t *out);
void depthwise_s8(const window *g, const quantization *q, int per_input, const int8_t *x,
                  const int8_t *w, const int32_t *bias, int8_t *out);
void fully_connected_s8(const quantization *q, int inputs, int units, const int8_t *x,
                        const int8_t *w, const int32_t *bias, int8_t *out);
void pool_s8(const window *g, const quantization *q, int averages, const int8_t *x, int8_t *out);
