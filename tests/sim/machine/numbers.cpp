// The floats narrower than f32, written without the product's conversions so as to check them.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/sim/kernel/calls.h"

namespace sim {

struct Format {
    int exponent_bits, fraction_bits;
    u32 largest; // the bits of the largest finite value
    bool has_infinity, saturates;
};

static Format format_of(Element element) {
    switch (element) {
    case Element::f16: return {5, 10, 0x7bff, true, false};
    case Element::bf16: return {8, 7, 0x7f7f, true, false};
    case Element::f8e4m3: return {4, 3, 0x7e, false, true};
    default: return {5, 2, 0x7b, true, true};
    }
}

static float from_bits(u32 bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float decode(Element element, u32 bits) {
    switch (element) {
    case Element::i8: return static_cast<signed char>(bits);
    case Element::u8: return u8(bits);
    case Element::tf32: return from_bits(bits & 0xffffe000);
    case Element::bf16: return from_bits(bits << 16);
    default: break;
    }
    Format format = format_of(element);
    u32 sign = 1u << (format.exponent_bits + format.fraction_bits), magnitude = bits & (sign - 1);
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    float value = format.has_infinity && magnitude == format.largest + 1 ? INFINITY : NAN;
    if (magnitude <= format.largest) {
        int exponent = std::max<int>(magnitude >> format.fraction_bits, 1);
        u32 significand = magnitude - ((exponent - 1) << format.fraction_bits);
        value = float(significand) * from_bits((127 + exponent - bias - format.fraction_bits) << 23);
    }
    return bits & sign ? -value : value;
}

u32 encode(Element element, double value) {
    Format format = format_of(element);
    u32 sign = 1u << (format.exponent_bits + format.fraction_bits);
    if (std::isnan(value))
        return sign - 1;
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    double magnitude = std::min(std::fabs(value), 0x1p200);
    int exponent = magnitude == 0 ? 1 - bias : std::max(std::ilogb(magnitude), 1 - bias);
    u32 significand = u32(std::nearbyint(std::ldexp(magnitude, format.fraction_bits - exponent)));
    u32 bits = ((exponent + bias - 1) << format.fraction_bits) + significand;
    return std::min(bits, format.largest + !format.saturates) | (std::signbit(value) ? sign : 0);
}

} // namespace sim
