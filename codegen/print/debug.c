// `print` and `assert`.
#include "codegen/print/printer.h"
#include "codegen/print/scalar.h"

static void print_text(Printer *printer, const char *text) {
    if (text && text[0])
        print_line(printer, "printf(\"%%s\", %s);", spell_string(printer, text));
}

static void print_element(Printer *printer, DType dtype, const char *element) {
    if (dtype == DTYPE_BOOL) {
        print_line(printer, "printf(\"%%s\", %s ? \"true\" : \"false\");", element);
    } else if (dtype_is(dtype, KIND_INTEGER)) {
        bool is_signed = dtype_is(dtype, KIND_SIGNED);
        print_line(printer, "printf(\"%%ll%c\", (%slong long)%s);", is_signed ? 'd' : 'u',
                   is_signed ? "" : "unsigned ", element);
    } else {
        Value from = {.type = scalar_type(dtype)}, to = {.type = scalar_type(DTYPE_F64)};
        Op cast = {
            .code = OP_CAST, .operands = {(Value *[]){&from}, 1, 1}, .results = {(Value *[]){&to}, 1, 1}};
        print_line(printer, "print_float(%s);", spell_elementwise(printer->arena, &cast, &element, false));
    }
}

static void print_tile(Printer *printer, Type type, const Buffer *buffer) {
    print_line(printer, "#pragma unroll 1");
    open_block(printer, "for (int e = 0; e < %d; ++e)", type_size(type));
    print_line(printer, "%s part[1];", dtype_name(type.dtype));
    print_line(printer, "load_shared<1>(part, %s + e * %d);", buffer->name, dtype_bytes(type.dtype));
    print_line(printer, "if (e > 0) printf(\", \");");
    for (int axis = 0, span = type_size(type); axis < type.rank; span /= type.shape[axis++])
        print_line(printer, "if (e %% %d == 0) printf(\"[\");", span);
    print_element(printer, type.dtype, "part[0]");
    for (int axis = 0, span = type_size(type); axis < type.rank; span /= type.shape[axis++])
        print_line(printer, "if ((e + 1) %% %d == 0) printf(\"]\");", span);
    close_block(printer);
}

void print_print(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    open_block(printer, "if (thread == 0)");
    print_line(printer, "print_lock();");
    for (int i = 0, tiles = 0; i < op->operands.count; i++) {
        print_text(printer, machine->print.texts[i]);
        if (operand(op, i))
            print_element(printer, operand(op, i)->type.dtype, spell_scalar(printer, operand(op, i)));
        else
            print_tile(printer, machine->print.types[i], machine->reads.items[tiles++]);
    }
    print_text(printer, machine->print.texts[op->operands.count]);
    print_line(printer, "printf(\"\\n\");");
    print_line(printer, "print_unlock();");
    close_block(printer);
}

void print_assert(Printer *printer, const Op *op) {
    Program *program = printer->backend->program;
    print_line(printer, "if (thread == 0 && !%s) record_failure(failures, %d, %s, %s, %s);",
               spell_scalar(printer, operand(op, 0)), program->assertions.count,
               spell_scalar(printer, operand(op, 1)), spell_scalar(printer, operand(op, 2)),
               spell_scalar(printer, operand(op, 3)));
    VEC_PUSH(printer->arena, &program->assertions, (Assertion){op->pos, machine_of(op)->message});
}
