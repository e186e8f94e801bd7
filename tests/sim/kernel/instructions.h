// The PTX instructions that primitives without a host version use. `op.a.b x, y, z;` becomes the call
// `sim::ptx::op_a_b(x, y, z)`, with the brackets and braces of its operands left out.

namespace sim::ptx {

inline u32 pack_pair(Element element, int width, float high, float low) {
    return encode(element, high) << width | encode(element, low);
}

// The product is exact. Rounding the sum to odd keeps the final rounding from being a second one.
inline u16 fused(Element element, u16 a, u16 b, u16 c) {
    double product = double(decode(element, a)) * decode(element, b), addend = decode(element, c);
    double sum = product + addend, part = sum - product, error = (product - (sum - part)) + (addend - part);
    if ((error > 0 || error < 0) && __builtin_bit_cast(u64, sum) % 2 == 0)
        sum = __builtin_nextafter(sum, error * __builtin_inf());
    return encode(element, sum);
}

inline u32 fused_pair(Element element, u32 a, u32 b, u32 c) {
    return u32(fused(element, u16(a), u16(b), u16(c))) | u32(fused(element, a >> 16, b >> 16, c >> 16)) << 16;
}

// The neighbour of the nearest f16, if that lies on the wrong side.
inline u16 directed_f16(float a, bool away_from_zero) {
    u16 nearest = u16(encode(Element::f16, a));
    double got = fabs(decode(Element::f16, nearest));
    return u16(away_from_zero ? nearest + (got < fabsf(a)) : nearest - (got > fabsf(a)));
}

inline float larger(float a, float b) {
    return a != a || b != b ? __builtin_nanf("") : a == b && a == 0 ? a + b : fmaxf(a, b);
}

__UNCHECKED u16 add_narrow(Site site, Element element, const void *at, u16 value) {
    begin_atomic(site, at, 2, true);
    u16 old = *(u16 *)at;
    *(u16 *)at = fused(element, old, encode(element, 1), value);
    return old;
}

inline void check_alignment(const void *at, int bytes) {
    begin_atomic(__SITE, at, bytes, false);
}

template <Element ELEMENT, class... Pairs> void add_pairs(const void *at, Pairs... pairs) {
    check_alignment(at, 4 * sizeof...(pairs));
    const u16 *next = (const u16 *)at;
    ((add_narrow(__SITE, ELEMENT, next++, pairs), add_narrow(__SITE, ELEMENT, next++, pairs >> 16)), ...);
}

template <class... Floats> void add_floats(float *at, Floats... values) {
    check_alignment(at, 4 * sizeof...(values));
    (atomicAdd(at++, values), ...);
}

template <class T> __UNCHECKED void load_relaxed(T &value, const void *at) {
    begin_atomic(__SITE, at, sizeof value, false);
    value = *(const T *)at;
}

template <class T> __UNCHECKED void store_relaxed(void *at, T value) {
    begin_atomic_store(__SITE, at, sizeof value);
    *(T *)at = value;
}

// Each is a template, so that a kernel pays to compile only those that it uses.
#define __COMPUTES(name, result, ...)                                                                        \
    template <class T> void name(T &d, __VA_ARGS__) {                                                        \
        d = result;                                                                                          \
    }
#define __MEANS(name, function)                                                                              \
    template <class... A> void name(A &&...operands) {                                                       \
        function(operands...);                                                                               \
    }

__COMPUTES(mov_b32, a, u32 a)
__COMPUTES(min_u32, min(a, b), u32 a, u32 b)
__COMPUTES(cvt_f32_f16, decode(Element::f16, a), u16 a)
__COMPUTES(cvt_rn_f16_f32, encode(Element::f16, a), float a)
__COMPUTES(cvt_rz_f16_f32, directed_f16(a, false), float a)
__COMPUTES(cvt_rp_f16_f32, directed_f16(a, a > 0), float a)
__COMPUTES(cvt_rm_f16_f32, directed_f16(a, a < 0), float a)
__COMPUTES(cvt_rn_bf16_f32, encode(Element::bf16, a), float a)
__COMPUTES(cvt_rn_f16x2_f32, pack_pair(Element::f16, 16, a, b), float a, float b)
__COMPUTES(cvt_rn_bf16x2_f32, pack_pair(Element::bf16, 16, a, b), float a, float b)
__COMPUTES(fma_rn_f16, fused(Element::f16, a, b, c), u16 a, u16 b, u16 c)
__COMPUTES(fma_rn_bf16, fused(Element::bf16, a, b, c), u16 a, u16 b, u16 c)
__COMPUTES(fma_rn_f16x2, fused_pair(Element::f16, a, b, c), u32 a, u32 b, u32 c)
__COMPUTES(fma_rn_bf16x2, fused_pair(Element::bf16, a, b, c), u32 a, u32 b, u32 c)
__COMPUTES(max_NaN_f32, larger(a, b), float a, float b)
__COMPUTES(min_NaN_f32, -larger(-a, -b), float a, float b)
__COMPUTES(ex2_approx_ftz_f32, flushed(exp2f(flushed(a))), float a)
__COMPUTES(lg2_approx_ftz_f32, log2f(flushed(a)), float a)
__COMPUTES(sqrt_approx_ftz_f32, sqrtf(flushed(a)), float a)
__COMPUTES(rsqrt_approx_ftz_f32, rsqrtf(flushed(a)), float a)
__COMPUTES(rcp_approx_ftz_f32, flushed(1 / flushed(a)), float a)
__COMPUTES(sin_approx_ftz_f32, sinf(flushed(a)), float a)
__COMPUTES(cos_approx_ftz_f32, cosf(flushed(a)), float a)
__COMPUTES(rcp_approx_f32, 1 / a, float a)
__COMPUTES(tanh_approx_f32, tanhf(a), float a)

__COMPUTES(atom_sys_add_noftz_f16, add_narrow(__SITE, Element::f16, at, a), const void *at, u16 a)
__COMPUTES(atom_sys_cas_b16, atomicCAS((u16 *)at, a, b), const void *at, u16 a, u16 b)
__MEANS(red_global_add_noftz_f16x2, add_pairs<Element::f16>)
__MEANS(ld_relaxed_sys_b16, load_relaxed)
__MEANS(ld_relaxed_gpu_b32, load_relaxed)
__MEANS(ld_relaxed_sys_b32, load_relaxed)
__MEANS(ld_relaxed_gpu_b64, load_relaxed)
__MEANS(ld_relaxed_sys_b64, load_relaxed)
__MEANS(st_relaxed_gpu_b32, store_relaxed)
__MEANS(st_relaxed_sys_b32, store_relaxed)
__MEANS(st_relaxed_gpu_b64, store_relaxed)
__MEANS(st_relaxed_sys_b64, store_relaxed)

template <class T> void mov_b32(T &d, u16 low, u16 high) {
    d = __builtin_bit_cast(T, u32(high) << 16 | low);
}

// Barriers order a block's own accesses, so a fence of that scope has nothing to add.
inline void fence_acq_rel_cta() {}
__MEANS(fence_acq_rel_gpu, fence_global)
__MEANS(fence_acq_rel_sys, fence_global)

#if __CUDA_ARCH__ >= 890
__COMPUTES(cvt_rn_satfinite_e4m3x2_f32, pack_pair(Element::f8e4m3, 8, a, b), float a, float b)
__COMPUTES(cvt_rn_satfinite_e5m2x2_f32, pack_pair(Element::f8e5m2, 8, a, b), float a, float b)
__COMPUTES(cvt_rn_f16x2_e4m3x2,
           pack_pair(Element::f16, 16, decode(Element::f8e4m3, a >> 8), decode(Element::f8e4m3, a & 0xff)),
           u16 a)
#endif

#if __CUDA_ARCH__ >= 900
__COMPUTES(atom_sys_add_noftz_bf16, add_narrow(__SITE, Element::bf16, at, a), const void *at, u16 a)
__MEANS(red_global_add_noftz_bf16x2, add_pairs<Element::bf16>)
__MEANS(red_global_add_noftz_v4_f16x2, add_pairs<Element::f16>)
__MEANS(red_global_add_noftz_v4_bf16x2, add_pairs<Element::bf16>)
__MEANS(red_global_add_v2_f32, add_floats)
__MEANS(red_global_add_v4_f32, add_floats)
#endif

} // namespace sim::ptx
