// IR that no source gives: broken IR for the verifier, and a back end's operations for the passes that take
// them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "ir/edit.h"
#include "ir/passes/passes.h"
#include "ir/print.h"
#include "ir/verify.h"

typedef void Edit(Cursor *cursor);

static Cursor start_region(Kernel *kernel, Op *owner) {
    Cursor cursor = {kernel, add_region(kernel, owner), NULL, kernel->pos};
    cursor.before = insert_op(&cursor, OP_YIELD, 0, NULL);
    return cursor;
}

static void edit_and_verify(Compilation *compilation, void *data) {
    Kernel kernel = {.compilation = compilation, .name = "k", .pos = {.line = 1, .column = 1, .length = 1}};
    kernel.launch = start_region(&kernel, NULL).region;
    Cursor cursor = start_region(&kernel, NULL);
    kernel.body = cursor.region;
    (*(Edit **)data)(&cursor);
    verify_kernel(&kernel, "the edit");
}

// With a NULL `fault`, the IR must be accepted.
static void expect_verdict(Edit *edit, const char *fault) {
    Source source = {"k.tile", "kernel\n", 7};
    Compilation compilation = {.source = &source};
    assert_int_equal(compilation_run(&compilation, edit_and_verify, &edit),
                     fault ? OUTCOME_ERRORS : OUTCOME_OK);
    if (fault) {
        assert_non_null(strstr(text_string(&compilation.diagnostics), "internal error after the edit"));
        assert_non_null(strstr(text_string(&compilation.diagnostics), fault));
    }
    compilation_free(&compilation);
}

static Value *insert_bid(const Cursor *cursor) {
    return insert_value(cursor, OP_BID, scalar_type(DTYPE_I64), 0, NULL);
}

static void use_before_definition(Cursor *cursor) {
    Value *bid = insert_bid(cursor);
    insert_binary(cursor, OP_ADD, bid, bid);
    place_op(cursor, bid->op);
}

static void use_outside_branch(Cursor *cursor) {
    Value *condition = insert_constant(cursor, DTYPE_BOOL, 1);
    Op *branch = insert_op(cursor, OP_IF, 1, &condition);
    Cursor inside = start_region(cursor->kernel, branch);
    start_region(cursor->kernel, branch);
    Value *bid = insert_bid(&inside);
    insert_binary(cursor, OP_ADD, bid, bid);
}

static void mix_widths(Cursor *cursor) {
    insert_binary(cursor, OP_ADD, insert_bid(cursor), insert_integer(cursor, DTYPE_I32, 1));
}

static void lose_elements(Cursor *cursor) {
    Value *tile = insert_value(cursor, OP_ARANGE, (Type){DTYPE_I32, 1, {8}}, 0, NULL);
    insert_unary(cursor, OP_RESHAPE, (Type){DTYPE_I32, 2, {2, 2}}, tile);
}

static void yield_nothing_for_a_result(Cursor *cursor) {
    Value *bid = insert_bid(cursor);
    Op *loop = insert_op(cursor, OP_FOR, 4, (Value *[]){bid, bid, bid, bid});
    Region *body = start_region(cursor->kernel, loop).region;
    add_argument(cursor->kernel, body, bid->type);
    add_argument(cursor->kernel, body, bid->type);
    add_result(cursor->kernel, loop, bid->type);
}

static void break_link(Cursor *cursor) {
    insert_bid(cursor);
    insert_bid(cursor)->op->previous = NULL;
}

static void test_verifier_finds_each_kind_of_fault(void **state) {
    (void)state;
    expect_verdict(use_before_definition, "where its definition does not reach");
    expect_verdict(use_outside_branch, "where its definition does not reach");
    expect_verdict(mix_widths, "add: the operands' types differ");
    expect_verdict(lose_elements, "reshape: the shapes do not agree");
    expect_verdict(yield_nothing_for_a_result, "for: the body yields the wrong types");
    expect_verdict(break_link, "not linked to its neighbours");
}

static void describe_wait(Text *text, const Op *op) {
    (void)op;
    text_append(text, "wait");
}

static void clean_up_around_machine_ops(Cursor *cursor) {
    MachineInfo wait = {describe_wait};
    Kernel *kernel = cursor->kernel;
    for (int i = 0; i < 2; i++) {
        Op *op = insert_op(cursor, OP_MACHINE, 2, (Value *[]){insert_bid(cursor), NULL});
        op->machine = &wait;
        add_result(kernel, op, scalar_type(DTYPE_I64));
        Cursor inside = start_region(kernel, op);
        Value *bid = insert_bid(&inside);
        insert_binary(&inside, OP_MUL, bid, bid);
        add_operand(kernel, inside.region->last, insert_binary(&inside, OP_ADD, bid, bid));
    }
    share_common_code(kernel);
    remove_dead_code(kernel);
    Text text = {.arena = kernel_arena(kernel)};
    print_kernel(&text, kernel);
    assert_string_equal(strstr(text_string(&text), "body"), "body {\n"
                                                            "  %1: i64 = bid axis=0\n"
                                                            "  %2: i64 = wait %1, _ {\n"
                                                            "    %3: i64 = add %1, %1\n"
                                                            "    yield %3\n"
                                                            "  }\n"
                                                            "  %4: i64 = wait %1, _ {\n"
                                                            "    %5: i64 = add %1, %1\n"
                                                            "    yield %5\n"
                                                            "  }\n"
                                                            "}\n");
}

static void test_machine_ops_are_neither_merged_nor_removed(void **state) {
    (void)state;
    expect_verdict(clean_up_around_machine_ops, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_verifier_finds_each_kind_of_fault),
        cmocka_unit_test(test_machine_ops_are_neither_merged_nor_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
