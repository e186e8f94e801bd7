// What NVRTC declares with no header, for the host compiler. Every kernel is compiled with it, after calls.h.

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __constant__
#define __grid_constant__
#define __align__(bytes) alignas(bytes)
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __builtin_assume(condition) (void)(condition)

#define threadIdx ::sim::thread_index()
#define blockIdx ::sim::block_index()
#define blockDim ::sim::block_size()
#define gridDim ::sim::grid_size()
#define memcpy ::sim::copy_registers

#define __SITE __builtin_return_address(0)
#define __UNCHECKED __attribute__((no_sanitize("thread", "undefined"))) inline

using size_t = unsigned long;

struct alignas(8) uint2 {
    unsigned x, y;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

extern "C" {
int printf(const char *, ...);
int abs(int);
int fesetround(int);
long long llabs(long long);
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

// clang-format off
#define __UNARY(name) double name(double); float name##f(float);
#define __BINARY(name) double name(double, double); float name##f(float, float);
__UNARY(sqrt) __UNARY(exp) __UNARY(exp2) __UNARY(expm1) __UNARY(log) __UNARY(log2) __UNARY(log1p) __UNARY(erf)
__UNARY(sin) __UNARY(cos) __UNARY(tan) __UNARY(sinh) __UNARY(cosh) __UNARY(tanh)
__UNARY(asin) __UNARY(acos) __UNARY(atan) __UNARY(erfc) __UNARY(log10) __UNARY(cbrt) __BINARY(hypot)
__UNARY(fabs) __UNARY(floor) __UNARY(ceil) __UNARY(rint) __UNARY(trunc)
__BINARY(pow) __BINARY(atan2) __BINARY(fmod) __BINARY(copysign) __BINARY(fmin) __BINARY(fmax)
double fma(double, double, double);
float fmaf(float, float, float);
}

inline float __frcp_rn(float a) { return 1 / a; }
template <class A, class B> auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> auto max(A a, B b) { return a < b ? b : a; }
template <class T> bool isnan(T x) { return x != x; }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
inline double rsqrt(double x) { return 1 / __builtin_sqrtl(x); }
inline float rsqrtf(float x) { return 1 / sqrt(x); }

#define __ROUNDED(name, op)                                                                                  \
    inline float __f##name##_rn(float a, float b) { return a op b; }                                         \
    inline double __d##name##_rn(double a, double b) { return a op b; }
__ROUNDED(add, +) __ROUNDED(sub, -) __ROUNDED(mul, *) __ROUNDED(div, /)

__UNCHECKED float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__UNCHECKED float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__UNCHECKED unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__UNCHECKED double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline sim::u64 __umul64hi(sim::u64 a, sim::u64 b) { return (unsigned __int128)a * b >> 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (sim::u64)a * b >> 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(sim::u64 x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __float2int_rz(float x) { return x != x ? 0 : fmax(fmin(x, 0x1p31 - 1), -0x1p31); }
inline unsigned __float2uint_rz(float x) { return x != x ? 0 : fmax(fmin(x, 0x1p32 - 1), 0); }
// clang-format on

namespace sim {

// The values of FE_TONEAREST and so on, on x86-64.
enum Rounding { rn = 0, rd = 0x400, ru = 0x800, rz = 0xc00 };

// The accesses are volatile so that the arithmetic stays between the changes of mode.
template <class R, class F, class T> __UNCHECKED R rounded(Rounding mode, F compute, T a, T b = 0, T c = 0) {
    volatile T x = a, y = b, z = c;
    fesetround(mode);
    volatile R result = R(compute(T(x), T(y), T(z)));
    fesetround(rn);
    return result;
}

inline float flushed(float x) {
    return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x;
}

// Like the hardware, this flushes subnormals when it adds floats.
template <class T> __UNCHECKED T atomic_sum(T a, T b) {
    if constexpr (__is_same(T, float))
        return flushed(flushed(a) + flushed(b));
    else if constexpr (__is_same(T, int))
        return unsigned(a) + b;
    else
        return a + b;
}

template <int... I> struct Indices {};

template <class... A, int... I>
__UNCHECKED void call_with(void (*kernel)(A...), void **arguments, Indices<I...>) {
    kernel(*static_cast<A *>(arguments[I])...);
}

template <auto KERNEL, class = decltype(KERNEL)> struct EntryOf;

template <auto KERNEL, class... A> struct EntryOf<KERNEL, void (*)(A...)> {
    static void call(void **arguments) {
        call_with(KERNEL, arguments, Indices<__integer_pack(int(sizeof...(A)))...>());
    }
    static constexpr int sizes[] = {sizeof(A)..., 0};
    static constexpr Entry entry = {call, sizes, __ehdr_start, _end};
};

} // namespace sim

// clang-format off
#define __DIRECTED(name, mode, R, T, result)                                                                 \
    template <class... A> R name##_##mode(A... operands) {                                                   \
        return sim::rounded<R>(sim::mode, [](T a, [[maybe_unused]] T b, [[maybe_unused]] T c) { return result; }, static_cast<T>(operands)...); \
    }
#define __IN_THREE_MODES(name, ...)                                                                          \
    __DIRECTED(name, rz, __VA_ARGS__) __DIRECTED(name, ru, __VA_ARGS__) __DIRECTED(name, rd, __VA_ARGS__)
#define __IN_FOUR_MODES(name, ...) __DIRECTED(name, rn, __VA_ARGS__) __IN_THREE_MODES(name, __VA_ARGS__)
__IN_THREE_MODES(__fdiv, float, float, a / b) __IN_THREE_MODES(__ddiv, double, double, a / b)
__IN_FOUR_MODES(__fsqrt, float, float, sqrtf(a)) __IN_FOUR_MODES(__dsqrt, double, double, sqrt(a))
__IN_FOUR_MODES(__fmaf, float, float, fmaf(a, b, c)) __IN_FOUR_MODES(__fma, double, double, fma(a, b, c))
// A long double holds any operand exactly.
__IN_THREE_MODES(__double2float, float, long double, a)
__IN_THREE_MODES(__ll2float, float, long double, a) __IN_THREE_MODES(__ull2float, float, long double, a)
__IN_THREE_MODES(__ll2double, double, long double, a) __IN_THREE_MODES(__ull2double, double, long double, a)
// clang-format on

// The machine does not tell scopes apart.
#define __ATOMIC(name, result, ...)                                                                          \
    template <class T> __UNCHECKED T name(T *at, __VA_ARGS__) {                                              \
        sim::begin_atomic(__SITE, at, sizeof(T), true);                                                      \
        T old = *at;                                                                                         \
        *at = result;                                                                                        \
        return old;                                                                                          \
    }                                                                                                        \
    template <class... A> auto name##_system(A... arguments) {                                               \
        return name(arguments...);                                                                           \
    }

            __ATOMIC(atomicAdd, sim::atomic_sum(old, value), T value)
                __ATOMIC(atomicMin, min(old, value), T value) __ATOMIC(atomicMax, max(old, value), T value)
                    __ATOMIC(atomicAnd, (old & value), T value) __ATOMIC(atomicOr, old | value, T value)
                        __ATOMIC(atomicXor, old ^ value, T value) __ATOMIC(atomicExch, value, T value)
                            __ATOMIC(atomicCAS, old == expected ? value : old, T expected, T value)
