"""Mistakes in int8 kernels and their quantisation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from conv_spec.case import Call
from conv_spec.diagnose.catalogue.grids import grid_of
from conv_spec.diagnose.catalogue.int8_stages import (
    averaged,
    clamped,
    in_pairs,
    reading,
    right_store,
    right_sums,
    staged,
    wrapped,
)
from conv_spec.diagnose.catalogue.mistake import (
    Compute,
    Depth,
    Emulation,
    Mistake,
    on_operand,
    on_output,
    ops_like,
    with_params,
)
from conv_spec.spec.arguments import Array
from conv_spec.spec.int8 import HIGHEST, LOWEST
from conv_spec.spec.int8_rounding import (
    ROUNDINGS,
    Scales,
    half_away,
    half_up,
    quantize_multiplier,
    twice,
)

ALL = ops_like(r".*_int8")
CONVS, AVERAGE = ops_like(r".*conv2d_int8"), ops_like("avg_pool2d_int8")
WEIGHTED = (*CONVS, *ops_like("dense_int8"))


def _padded(value: Callable[[int], int]) -> Emulation:
    def emulation(call: Call, inner: Compute) -> Array:
        pads = [(0, 0), *[(axis.before, axis.after) for axis in grid_of(call)], (0, 0)]
        stored = wrapped(np.array(value(call.params["x_zero_point"])), 8)
        x = np.pad(call.operands["x"], pads, constant_values=stored)
        return inner(call.changed(x=x, padding="VALID"))

    return emulation


def _negated(name: str, lowest: Emulation) -> Emulation:
    """No call can hold a zero point of 128, so `lowest` stands in there."""

    def emulation(call: Call, inner: Compute) -> Array:
        if call.params[name] == LOWEST:
            return lowest(call, inner)
        return inner(call.changed(**{name: -call.params[name]}))

    return emulation


def _rescaled(ratio: Callable[[Array, Array], Array]) -> Emulation:
    """`ratio(multiplier, shift)` is what the kernel scales by, with the right rounding."""

    def emulation(call: Call, inner: Compute) -> Array:
        def requantize(sums: Array, scales: Scales) -> Array:
            multiplier, shift = quantize_multiplier(np.ravel(scales.ratio()))
            used = ratio(multiplier, shift)
            if (used != _ratio(multiplier, shift)).any():
                scales = Scales(np.ones(1), used, np.ones(1))
            return ROUNDINGS[call.params["rounding"]].requantize(sums, scales)

        return staged(requantize=requantize)(call, inner)

    return emulation


def _ratio(multiplier: Array, shift: Array) -> Array:
    ratio: Array = np.ldexp(multiplier.astype(float), shift - 31)
    return ratio


def _one_scale(position: int) -> Emulation:
    return lambda call, inner: inner(
        call.changed(w_scale=np.ravel(call.params["w_scale"])[position])
    )


def _down(values: Array, bits: Any) -> Array:
    shifted: Array = values >> bits
    return shifted


def _toward_zero(values: Array, bits: Any) -> Array:
    shifted: Array = np.sign(values) * (np.abs(values) >> bits)
    return shifted


def _offset_first(call: Call, inner: Compute) -> Array:
    def requantize(sums: Array, scales: Scales) -> Array:
        zero = call.params["y_zero_point"]
        units: Array = np.rint(sums * scales.ratio(np.float32) + zero) - zero
        return units

    return staged(requantize=requantize)(call, inner)


def _storing(narrow: Callable[[Array], Array]) -> Emulation:
    return staged(
        store=lambda call, units: clamped(call, narrow(units + call.params["y_zero_point"]))
    )


def _summing(change: Callable[[Array], Array]) -> Emulation:
    return staged(lambda call: change(right_sums(call)))


def _narrow(bits: int) -> Emulation:
    weighted = _summing(lambda sums: wrapped(sums, bits))
    pooled = averaged(lambda sums, counts: wrapped(sums, bits) / counts)
    return lambda call, inner: (pooled if call.op in AVERAGE else weighted)(call, inner)


def _int16(values: Array) -> Array:
    return values.clip(-(2**15), 2**15 - 1)


def _core(name: str, rule: str, what: str, mend: str, forms: dict[str, Emulation]) -> Mistake:
    return Mistake(name, rule, WEIGHTED, what, mend, forms, Depth.CORE)


MISTAKES = [
    Mistake(
        "pads-without-zero-point",
        "Q2",
        CONVS,
        "padding does not hold the input's zero point, so it stands for something other than 0",
        "pad with x_zero_point, which is -input_offset, or skip the taps that lie outside",
        {"it holds 0": _padded(lambda zero: 0), "it holds the offset": _padded(lambda zero: -zero)},
        Depth.CORE,
    ),
    Mistake(
        "input-offset-sign",
        "Q2",
        WEIGHTED,
        "the input's zero point is added, not subtracted",
        "use x - x_zero_point, which is x + input_offset",
        {"": _negated("x_zero_point", staged(reading(lambda x, zero: x + zero)))},
    ),
    Mistake(
        "input-offset-ignored",
        "Q2",
        WEIGHTED,
        "the input's zero point is not subtracted",
        "use x - x_zero_point, or declare only=x_zero_point=0",
        {"": with_params(x_zero_point=0)},
    ),
    _core(
        "input-offset-wraps",
        "Q2",
        "x - x_zero_point is kept in 8 bits",
        "widen x first: the difference needs 9 bits",
        {"": staged(reading(lambda x, zero: wrapped(x - zero, 8)))},
    ),
    _core(
        "read-as-unsigned",
        "Q1",
        "int8 values are read as unsigned",
        "use int8_t: plain char is unsigned on Arm and RISC-V",
        {
            "the input": staged(reading(lambda x, zero: x % 256 - zero)),
            "the weights": staged(reading(lambda x, zero: x - zero, lambda w: w % 256)),
            "both": staged(reading(lambda x, zero: x % 256 - zero, lambda w: w % 256)),
        },
    ),
    Mistake(
        "output-offset-sign",
        "Q5",
        WEIGHTED,
        "the output's zero point is subtracted, not added",
        "add y_zero_point, which is output_offset",
        {"": _negated("y_zero_point", staged(store=lambda call, y: clamped(call, y - LOWEST)))},
    ),
    Mistake(
        "output-offset-ignored",
        "Q5",
        WEIGHTED,
        "the output's zero point is not added",
        "add y_zero_point after rounding, or declare only=y_zero_point=0",
        {"": with_params(y_zero_point=0)},
    ),
    _core(
        "clamp-before-offset",
        "Q5",
        "the result is clamped before the output's zero point is added",
        "add y_zero_point first: activation_min and activation_max are stored values",
        {
            "": staged(
                store=lambda c, y: wrapped(clamped(c, y) + np.int64(c.params["y_zero_point"]), 8)
            ),
            "and again after": staged(store=lambda c, y: right_store(c, y.clip(LOWEST, HIGHEST))),
        },
    ),
    Mistake(
        "one-scale-for-all",
        "Q3",
        WEIGHTED,
        "one channel's scale is used for every channel",
        "index the multiplier and shift by the output channel, or declare only=per_channel=0",
        {
            "the first": _one_scale(0),
            "the last": _one_scale(-1),
            "its multiplier only": _rescaled(lambda m, shift: _ratio(m[:1], shift)),
            "its shift only": _rescaled(lambda m, shift: _ratio(m, shift[:1])),
        },
    ),
    _core(
        "left-shift-ignored",
        "Q3",
        "a positive shift, which a scale of 1 or more has, is not applied",
        "multiply the sum by 1 << shift first, or declare only=left_shift=0",
        {"": _rescaled(lambda multiplier, shift: _ratio(multiplier, shift.clip(max=0)))},
    ),
    _core(
        "shift-off-by-one",
        "Q3",
        "the scale is out by a factor of two",
        "the scale is multiplier * 2^(shift - 31)",
        {
            "halved": _rescaled(lambda multiplier, shift: _ratio(multiplier, shift - 1)),
            "doubled": _rescaled(lambda multiplier, shift: _ratio(multiplier, shift + 1)),
        },
    ),
    _core(
        "requantize-truncates",
        "Q4",
        "the scaled sum is cut off, not rounded",
        "add half a unit before shifting right, or round before casting",
        {
            "downward": staged(requantize=twice(_down, _down)),
            "toward zero": staged(requantize=twice(_toward_zero, _toward_zero)),
            "in the final shift": staged(requantize=twice(half_up, _down)),
            "in the final division": staged(requantize=twice(half_up, _toward_zero)),
            "in the multiplication": staged(requantize=twice(_down, half_away)),
            "by a cast from float": staged(
                requantize=lambda sums, s: np.trunc(sums.astype(np.float32) * s.ratio(np.float32))
            ),
        },
    ),
    _core(
        "offset-before-rounding",
        "Q5",
        "the output's zero point is added before rounding, so an odd one turns ties the other way",
        "round first, then add y_zero_point",
        {"": _offset_first},
    ),
    _core(
        "wraps-around",
        "Q5",
        "a result out of range wraps around rather than saturates",
        "clamp in 32 bits, and only then cast to int8",
        {
            "with no clamp": staged(store=lambda c, y: wrapped(y + c.params["y_zero_point"], 8)),
            "cast to 8 bits before the clamp": _storing(lambda y: wrapped(y, 8)),
            "cast to 16 bits before the clamp": _storing(lambda y: wrapped(y, 16)),
        },
    ),
    Mistake(
        "activation-ignored",
        "Q5",
        ALL,
        "the result is not clamped to the activation's range",
        "clamp to activation_min and activation_max, or declare only=activation=none",
        {
            "": with_params(activation_min=LOWEST, activation_max=HIGHEST),
            "its top": with_params(activation_max=HIGHEST),
            "its bottom": with_params(activation_min=LOWEST),
        },
    ),
    Mistake(
        "never-minus-128",
        "Q5",
        ALL,
        "outputs stop at -127",
        "only weights are symmetric: activations go down to -128",
        {"": on_output(lambda y: np.maximum(y, LOWEST + 1))},
        Depth.RESULT,
    ),
    Mistake(
        "narrow-accumulator",
        "Q2",
        (*WEIGHTED, *AVERAGE),
        "the sum overflows a type narrower than int32",
        "accumulate in int32_t: int has 16 bits on some microcontrollers",
        {f"{bits} bits": _narrow(bits) for bits in (16, 24, 8)},
        Depth.CORE,
    ),
    Mistake(
        "pair-sum-overflows",
        "Q2",
        tuple(op for op in WEIGHTED if "depthwise" not in op),
        "two products are added in 16 bits",
        "widen each product to 32 bits before adding: two can reach 2 * 255 * 127",
        {
            "wrapping": staged(in_pairs(lambda pairs: wrapped(pairs, 16), unsigned=False)),
            "saturating": staged(in_pairs(_int16, unsigned=False)),
            "saturating on x + 128, as pmaddubsw does": staged(in_pairs(_int16, unsigned=True)),
        },
        Depth.CORE,
    ),
    Mistake(
        "narrow-bias",
        "Q2",
        WEIGHTED,
        "the bias is cut to fewer than 32 bits",
        "keep it in int32_t",
        {f"{n} bits": on_operand("bias", partial(wrapped, bits=n)) for n in (16, 8)},
    ),
    Mistake(
        "average-by-reciprocal",
        "Q6",
        AVERAGE,
        "the sum is multiplied by a rounded reciprocal, so a tie can go either way",
        "divide by the count",
        {
            "in float32": averaged(lambda s, n: s.astype(np.float32) * (1 / n).astype(np.float32)),
        },
        Depth.CORE,
    ),
    Mistake(
        "average-misrounded",
        "Q6",
        AVERAGE,
        "the average is not rounded to nearest with ties away from zero, or to even",
        "add count / 2 to a positive sum, subtract it from a negative one, then divide",
        {
            "toward zero": averaged(lambda sums, n: np.trunc(sums / n)),
            "downward": averaged(lambda sums, n: sums // n),
            "half is added to negative sums too": averaged(lambda s, n: np.trunc((s + n // 2) / n)),
            "ties go upward": averaged(lambda sums, n: (sums + n // 2) // n),
        },
        Depth.CORE,
    ),
]
