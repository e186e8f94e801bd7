// Kernels are lowered, one thing is broken, and the verifiers must say what.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "codegen/planner.h"
#include "codegen/verify.h"
#include "ir/check/build.h"

static const char MATMUL[] =
    "kernel k(a: f16[128, 1024], b: f16[1024, 128]) -> (c: f32[128, 128])\n"
    "    grid 1 {\n"
    "    var acc = zeros([128, 128], f32);\n"
    "    for k in 0..16 {\n"
    "        acc = mma(load(a, [0, k], [128, 64]), load(b, [k, 0], [64, 128]), acc);\n"
    "    }\n"
    "    store(c, [0, 0], acc);\n"
    "}\n";

static const char SCALED[] =
    "kernel k(a: f16[128, 1024], b: f16[1024, 128]) -> (c: f32[128, 128])\n"
    "    grid 1 {\n"
    "    var peak = zeros([128, 128], f32);\n"
    "    for k in 0..16 {\n"
    "        peak = maximum(peak, load(a, [0, k], [128, 64]) @ load(b, [k, 0], [64, 128]));\n"
    "    }\n"
    "    store(c, [0, 0], peak);\n"
    "}\n";

typedef struct Damage {
    MachineKind kind; // the first such operation is given to `edit`
    void (*edit)(Kernel *kernel, Op *op);
} Damage;

static void lower_and_damage(Compilation *compilation, void *data) {
    const Damage *damage = data;
    BindRequest request = {.architecture = 90, .sm_count = 132};
    Kernel *kernel = build_kernel(
        compilation, bind_signature(compilation, load_module(compilation)->kernels.items[0], &request));
    for (int i = 0; i < kernel->arrays.count; i++)
        kernel->arrays.items[i]->facts = (ArrayFacts){1, 16, 16, .small = true, .mappable = true};
    Backend *backend = plan_kernel(kernel, &(CodegenOptions){.arch = 90}, true);
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (is_machine(op, damage->kind)) {
            damage->edit(backend->kernel, op);
            break;
        }
    verify_machine_operations(backend, "the edit");
    verify_protocol(backend);
}

// With a NULL `fault`, the kernel must be accepted.
static void expect_verdict(const char *text, Damage damage, const char *fault) {
    Source source = {"k.tile", text, strlen(text)};
    Compilation compilation = {.source = &source};
    assert_int_equal(compilation_run(&compilation, lower_and_damage, &damage),
                     fault ? OUTCOME_ERRORS : OUTCOME_OK);
    if (fault && !strstr(text_string(&compilation.diagnostics), fault))
        fail_msg("%s", text_string(&compilation.diagnostics));
    compilation_free(&compilation);
}

static void keep(Kernel *kernel, Op *op) {
    (void)kernel, (void)op;
}

static void drop(Kernel *kernel, Op *op) {
    (void)kernel;
    remove_op(op);
}

static void repeat(Kernel *kernel, Op *op) {
    Cursor after = cursor_after(kernel, op);
    clone_op(&after, op, &(ValueMap){0});
}

static void move_before_wait(Kernel *kernel, Op *op) {
    Cursor before = cursor_before(kernel, op->previous);
    place_op(&before, op);
}

static void leave_one_more_running(Kernel *kernel, Op *op) {
    own_machine(kernel, op)->pending++;
}

static void forget_ring(Kernel *kernel, Op *op) {
    own_machine(kernel, op)->ring = NULL;
}

static void add_an_operand(Kernel *kernel, Op *op) {
    add_operand(kernel, op, NULL);
}

static void leave_one_stage(Kernel *kernel, Op *op) {
    (void)kernel;
    machine_of(op)->ring->stages = 1;
}

static void what_the_passes_leave_is_accepted(void **state) {
    (void)state;
    expect_verdict(MATMUL, (Damage){MACHINE_AWAIT, keep}, NULL);
    expect_verdict(SCALED, (Damage){MACHINE_AWAIT, keep}, NULL);
}

static void operations_are_held_to_their_rows(void **state) {
    (void)state;
    expect_verdict(MATMUL, (Damage){MACHINE_AWAIT, forget_ring}, "it has no ring");
    expect_verdict(MATMUL, (Damage){MACHINE_EXPECT, add_an_operand}, "wrong number of operands");
}

static void sums_are_used_only_after_their_wait(void **state) {
    (void)state;
    expect_verdict(SCALED, (Damage){MACHINE_MMA_WAIT, drop}, "a wgmma is still");
    expect_verdict(SCALED, (Damage){MACHINE_MMA_WAIT, leave_one_more_running},
                   "no wgmma is there to wait for");
    expect_verdict(MATMUL, (Damage){MACHINE_MMA_WAIT, leave_one_more_running}, "a wgmma is still reading");
}

static void each_slot_is_filled_awaited_and_released_once(void **state) {
    (void)state;
    expect_verdict(SCALED, (Damage){MACHINE_RELEASE, drop}, "those that it releases do not match");
    expect_verdict(SCALED, (Damage){MACHINE_RELEASE, repeat}, "its slot has been released");
    expect_verdict(SCALED, (Damage){MACHINE_RELEASE, move_before_wait}, "a wgmma is still reading the slot");
    expect_verdict(SCALED, (Damage){MACHINE_EXPECT, repeat}, "not announced exactly once");
    expect_verdict(MATMUL, (Damage){MACHINE_AWAIT, leave_one_stage}, "it would wait for ever");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_passes_leave_is_accepted),
        cmocka_unit_test(operations_are_held_to_their_rows),
        cmocka_unit_test(sums_are_used_only_after_their_wait),
        cmocka_unit_test(each_slot_is_filled_awaited_and_released_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
