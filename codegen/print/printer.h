// What the files of the CUDA printer share. The printer makes no decisions: it spells out the IR.
#ifndef TILEC_CODEGEN_PRINT_PRINTER_H
#define TILEC_CODEGEN_PRINT_PRINTER_H

#include "codegen/machine/backend.h"

// How a value appears in the CUDA.
typedef struct Spelling {
    const char *variable; // NULL until it is declared
    bool is_inline;       // written out where it is used
    bool is_declared;     // the variable was made for it, and not taken from another value
    int uses;
    const char *wanted; // the name that its variable should have
    // In the order in which operations are printed. An inline value is read wherever its users are.
    int defined_at, ends_at, last_read_at; // it ends with the regions of its operation
    const Value *target;   // the result of an `if`, or the argument of a loop, that it is yielded to
    const Value *occupant; // for such a target: the value that its variable holds before then, if any
    const Op *only_user;   // of a load: the one statement that its elements go to, as they are numbered
} Spelling;

// One of a thread's elements of a tile: the one whose register bits are `elements`(`variable`) + `constant`.
// If there is an `inner` variable, it supplies the first `inner_bits` inputs.
typedef struct Place {
    const char *variable;
    LinearMap elements;
    uint32_t constant;
    int zero_bits; // of the variable, which steps over them
    const char *inner;
    int inner_bits;
} Place;

// A block of C that is still open.
typedef struct Block {
    size_t start, body; // in the text
    bool is_bare;       // it has no `if` or `for`
    int outer_names;
} Block;

typedef struct Printer {
    Backend *backend;
    Arena *arena;
    Text out;
    int depth;
    Spelling *values;      // by id
    const Source *indexed; // the file whose lines start at `line_starts`
    VEC(size_t) line_starts;
    SourcePos pos;       // of the operation being printed
    int quoted_line;     // the last that was shown in a comment
    bool is_bookkeeping; // the operation is not worth quoting a line for
    const char *remark;  // goes at the end of the next line
    VEC(Block) blocks;
    const Region *region;     // being printed
    Text *lane_parts;         // declarations that have to go before the present statement
    NameTable lane_names;     // by expression
    VEC(const Value *) tiles; // that have been declared under a name of the program's
    VEC(const Op *) streamed; // loads that are printed with the next store
    // The arguments that the body has used.
    bool *uses_parameter;
    bool uses_array[MAX_ARRAYS];
    const char *stride_names[MAX_ARRAYS][MAX_RANK];
    const char *block_count_names[3], *sm_count_name;
    const char **map_names;
} Printer;

// text.c

void print_line(Printer *printer, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Prints the line, which may be empty, with an opening brace.
void open_block(Printer *printer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void close_block(Printer *printer);
// Closes a block without its brace, which the caller's next line begins with.
void leave_block(Printer *printer);
// Puts `lines` in at `offset`, behind any quotation of the program that starts there.
void insert_lines(Printer *printer, size_t offset, const char *lines);
// An unrolled loop of `variable` over 2^`bits` values, or a bare block if that is one step.
void open_unrolled(Printer *printer, const char *variable, int bits, int step_bits);
// The same around one statement.
void print_unrolled(Printer *printer, const char *variable, int bits, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
const char *spell(Printer *printer, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *as_primary(Printer *printer, const char *expression);
// These take NULL for a missing operand, and give NULL if both are.
const char *spell_sum(Printer *printer, const char *left, const char *right);
const char *spell_and(Printer *printer, const char *left, const char *right);
const char *or_zero(const char *expression);
const char *spell_string(Printer *printer, const char *text);
// `map` applied to `variable`, which is below 2^`map.count`; NULL if that is always 0.
const char *spell_bits(Printer *printer, const char *variable, LinearMap map);
// The same for the thread's number, whose bits beyond those of `map` are ignored.
const char *spell_thread_bits(Printer *printer, LinearMap map);

// tidy.c
void fold_late_constants(Kernel *kernel);

// naming.c
void choose_names(Printer *printer);
const char *name_of_axis(Printer *printer, const Array *array, int axis); // "m" if its extent is M

// variables.c

void find_lifetimes(Printer *printer);
const char *declare(Printer *printer, const Value *value); // gives it a variable, and prints any declaration
// The same, and sets it to `source`, whose own variable it takes over if nothing reads that afterwards.
void declare_copy(Printer *printer, const Value *value, const Value *source);
// For a result whose registers start as the `elements` of `source`, and are then worked on: gives it the
// variable of `source`, if nothing else reads that and it holds them in this order.
bool continue_in_place(Printer *printer, const Value *value, const Value *source, LinearMap elements);
void declare_constant(Printer *printer, const Value *value, const char *expression); // of one element
// Lets the result of an `if` have the variable of `source`, which one branch yields, if that is free.
bool take_over(Printer *printer, const Value *value, const Value *source, int free_from);
// Lets the open body of `loop` hide variables that are finished with, such as those of a peeled first
// iteration.
void reuse_names_in_loop(Printer *printer, const Op *loop);
// A new variable of one element, or an array of 2^`bits`.
const char *declare_temporary(Printer *printer, const char *name, DType dtype, int bits);
// `map` of the thread's number, by a name that is declared once; NULL if it is always 0.
const char *spell_lane_part(Printer *printer, LinearMap map, const char *name);

// remarks.c
const char *remark_on(Printer *printer, const Op *op); // what a wait or a barrier is for, or NULL

// header.c
void describe_kernel(Printer *printer, Text *out);

// values.c

void choose_spellings(Printer *printer);
Spelling *spelling_of(Printer *printer, const Value *value);
const char *subscript(Printer *printer, const char *variable, int bits, const char *index);

// Runs over all registers of `value` as `r` does.
Place whole_place(Printer *printer, const Value *value);
// The first element of each run of 2^`width_bits` along `order` as `r` steps, and its others as `e` does.
Place run_start(LinearMap order, int width_bits);
Place run_element(LinearMap order, int width_bits);
Place relabel_place(Place place, LinearMap elements);

const char *spell_place(Printer *printer, Place place);                       // NULL for 0
const char *spell_element(Printer *printer, const Value *value, Place place); // may need parentheses
const char *spell_operand(Printer *printer, const Value *value, Place place); // does not
const char *spell_scalar(Printer *printer, const Value *value);               // nor does this
const char *spell_bound(Printer *printer, const Value *value); // an integer, in any type that holds it
// The element's position along the bits `axis`. The thread's share of it gets the name `lane_name`.
const char *spell_position(Printer *printer, const Layout *layout, Place place, LinearMap axis,
                           const char *lane_name);
// Whether spelling `value` reads `variable`; if so, `*shuffled` is set when it reads other elements than its
// own.
bool reads_variable(Printer *printer, const Value *value, const char *variable, bool *shuffled);

void print_assignment(Printer *printer, const Value *target, const Value *source);
void print_elementwise(Printer *printer, const Op *op);
// A pointer to a run of registers that hold elements of `value`, which are gathered first if need be.
const char *print_run_source(Printer *printer, const Value *value, LinearMap order, int width_bits,
                             uint32_t constant);
// The same as one u32, for a run of four bytes.
const char *print_word_source(Printer *printer, const Value *value, LinearMap order, int width_bits);
// A pointer to a run of registers to fill; `finish_run` then moves them into `value` if need be.
const char *print_run_target(Printer *printer, const Value *value, LinearMap order, int width_bits,
                             uint32_t constant);
void finish_run(Printer *printer, const Value *value, LinearMap order, int width_bits, uint32_t constant);

// An element of a tile, and the one in the next register.
typedef struct Pair {
    Place low, high;
} Pair;

// pairs.c
const Op *inline_definition(Printer *printer, const Value *value); // NULL if it has a variable
// The byte whose halves a pair of `(word >> 4 * arange(..)) & 15` are, or NULL if they are anything else.
const char *spell_both_nibbles(Printer *printer, const Value *codes, Pair pair);
bool masks_nibble(const Op *op); // as in `word >> shift & 15`, two of which a conversion can take at once
bool can_print_in_pairs(Printer *printer, const Op *op, int bits);
const char *spell_as_pair(Printer *printer, const Op *op, Place place); // the word at an even place
// Sets `array[index]` to the result of `op` at `place`, for 2^`bits` values of `index`.
void print_in_pairs(Printer *printer, const Op *op, Place place, const char *array, const char *index,
                    int bits);

// shared_work.c
bool shares_work(Printer *printer, const Op *op);
void print_shared_work(Printer *printer, const Op *op);

// statements.c
void print_region(Printer *printer, const Region *region);
void print_partitions(Printer *printer, const Op *op);
void print_else(Printer *printer); // ends the first branch of an `if`, and opens the other

// machine.c
const char *spell_machine(Printer *printer, const Op *op); // one that is a single statement or expression
void print_machine(Printer *printer, const Op *op);

// global.c
const char *spell_pointer(Printer *printer, const Access *access, const char *const *indices);
void print_load(Printer *printer, const Op *op);
void print_store(Printer *printer, const Op *op);
void print_atomic(Printer *printer, const Op *op);
void print_ldgsts(Printer *printer, const Op *op);
void print_prefetch(Printer *printer, const Op *op);

// shared.c
const char *spell_slot(Printer *printer, const Buffer *buffer, const Value *slot);
const char *spell_shared_offset(Printer *printer, const char *base, LinearMap threads, const char *variable,
                                LinearMap offsets);
void print_shared_move(Printer *printer, const SharedAccess *plan, DType dtype, bool writes, const char *base,
                       const char *variable, const char *registers);

// tma.c
void print_tma(Printer *printer, const Op *op);

// mma.c
void print_pack(Printer *printer, const Op *op);
void print_mma(Printer *printer, const Op *op);
void print_pin(Printer *printer, const Value *value);
void print_last_step_read(Printer *printer, const Op *op);
void print_mma_wait(Printer *printer, const Op *op);

// debug.c
void print_print(Printer *printer, const Op *op);
void print_assert(Printer *printer, const Op *op);

#endif
