// Copies CUDA C from standard input to standard output, with the device primitives that it uses in front.
#include <stdio.h>

#include "codegen/print/primitives.h"

static void add_primitives(Arena *arena) {
    Text code = {.arena = arena}, primitives = {.arena = arena};
    char buffer[4096];
    for (size_t length; (length = fread(buffer, 1, sizeof buffer, stdin)) > 0;)
        text_append_bytes(&code, buffer, length);
    print_primitives_used(&primitives, text_string(&code));
    printf("%s%s", text_string(&primitives), text_string(&code));
}

int main(void) {
    jmp_buf escape;
    Arena arena = {.escape = &escape};
    if (setjmp(escape))
        return 1;
    add_primitives(&arena);
    arena_free(&arena);
    return 0;
}
