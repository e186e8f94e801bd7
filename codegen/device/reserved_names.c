// The names that C++ and CUDA keep for themselves.
#include "codegen/device/reserved_names.h"

#include <fnmatch.h>
#include <string.h>

#include "support/arena.h"

// Lists of words have a space on both sides of each.
static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float for friend"
    " goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw true try typedef typeid"
    " typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq ";

static const char built_ins[] =
    " threadIdx blockIdx blockDim gridDim warpSize dim3 uint2 uint3 uint4 size_t printf memcpy min max abs"
    " llabs isnan isinf isfinite signbit ";

// Each also has a form for `float`, which ends in f.
static const char math_functions[] =
    " acos asin atan atan2 cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs floor fma fmax fmin fmod"
    " hypot ldexp log log10 log1p log2 nearbyint pow rint round rsqrt sin sinh sqrt tan tanh trunc ";

static const char macros[] =
    " assert errno linux math_errhandling offsetof stderr stdin stdout unix BUFSIZ BYTE_ORDER EOF INFINITY"
    " MAXFLOAT MAX_CANON MAX_INPUT NAN NFDBITS NULL NZERO PIPE_BUF TIME_UTC TIMER_ABSTIME WCONTINUED WEXITED"
    " WNOHANG WNOWAIT WSTOPPED WUNTRACED ";

// The C library's macros vary with its version, so whole families are avoided.
static const char *const macro_families[] = {
    "???*_MAX", "???*_MIN", "???*_WIDTH", "???*_BIT", "*_ENDIAN", "ADJ_*",   "CLOCK*_*", "CUDA?*",
    "CU_*",     "EXIT_*",   "FD_*",       "FP_*",     "HUGE_*",   "L_[ct]*", "MATH_*",   "MOD_*",
    "M_[12]_*", "M_E*",     "M_L[NO]*",   "M_PI*",    "M_SQRT*",  "NL_*",    "NVRTC*",   "PTHREAD_*",
    "P_tmpdir", "RENAME_*", "SEEK_*",     "SNAN*",    "STA_*",
};

static bool is_listed(const char *list, const char *name, size_t length) {
    for (const char *at = strchr(list, name[0]); at; at = strchr(at + 1, name[0]))
        if (at[-1] == ' ' && strncmp(at, name, length) == 0 && at[length] == ' ')
            return true;
    return false;
}

static bool is_capital(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_in_macro_family(const char *name) {
    if (strncmp(name, "cuda", 4) == 0)
        return is_capital(name[4]);
    if (!is_capital(name[0]))
        return false;
    for (int i = 0; i < COUNT_OF(macro_families); i++)
        if (fnmatch(macro_families[i], name, 0) == 0)
            return true;
    return false;
}

bool is_reserved_by_cuda(const char *name) {
    size_t length = strlen(name);
    if (name[0] == '_')
        return name[1] == '_' || is_capital(name[1]);
    if (length == 0 || name[length - 1] == '_')
        return false;
    return is_listed(keywords, name, length) || is_listed(built_ins, name, length) ||
           is_listed(macros, name, length) || is_listed(math_functions, name, length) ||
           (name[length - 1] == 'f' && is_listed(math_functions, name, length - 1)) ||
           is_in_macro_family(name);
}
