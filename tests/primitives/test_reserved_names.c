// Which names a kernel's variables may not keep.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "codegen/device/primitives.h"

static void check_all(const char *const *names, int count, bool expected) {
    for (int i = 0; i < count; i++)
        if (is_reserved_name(names[i]) != expected)
            fail_msg("'%s' should be %s", names[i], expected ? "reserved" : "free");
}

static void names_that_would_clash_are_reserved(void **state) {
    (void)state;
    static const char *const names[] = {
        "class", "xor_eq",  "threadIdx", "expf",   "exp",       "max",   "NULL",   "INT_MAX",
        "M_PI",  "unix",    "__x",       "_Tile",  "f16",       "u32",   "pin",    "scope_block",
        "fence", "shuffle", "TensorMap", "BitsOf", "cudaEvent", "stdin", "printf", "mma_m16n8k8_f32_tf32",
    };
    check_all(names, COUNT_OF(names), true);
}

static void ordinary_names_are_free(void **state) {
    (void)state;
    static const char *const names[] = {
        "f",   "M",    "N_MAX", "TM",     "acc",   "sum", "row",
        "mma", "cuda", "expo",  "class_", "M_PI_", "_x",  "shuffled",
    };
    check_all(names, COUNT_OF(names), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_that_would_clash_are_reserved),
        cmocka_unit_test(ordinary_names_are_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
