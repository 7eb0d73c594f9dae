"""The sampled mutants that compute the same function as the original, each with the reason."""

EQUIVALENT = {
    "conv.c:66: if (tall >= MR && wide == NR)": "`tall` is at most MR.",
    "conv.c:118: for (int k = 0; k <= p->channels; k += KC) {": (
        "The extra block has depth 0, so it reads nothing and adds zeros."
    ),
    "conv.c:202: int is_depthwise = p->groups == p->channels && p->groups == p->filters;": (
        "One channel and one filter is a depthwise convolution too."
    ),
    "conv.c:203: int slides = p->stride_w == 1 && p->dilation_w == 1 && p->pad_left < 1 "
    "&& p->width >= 2;": "It only sends more cases to the general path.",
    "conv.c:204: int is_first = p->kernel_h == 3 && p->kernel_w == 3 && p->groups == 1;": (
        "The 3x3 path is right for any number of channels; the limit is for speed."
    ),
    "avg_pool.c:31: int inside = top >= 0 && left >= 0 && bottom - top >= p->kernel_h "
    "&& right - left == p->kernel_w;": "`bottom - top` is at most the window's height.",
}
