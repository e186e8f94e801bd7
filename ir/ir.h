// The intermediate representation: typed SSA with structured regions. ops.def describes each operation.
#ifndef TILEC_IR_IR_H
#define TILEC_IR_IR_H

#include "ir/type.h"
#include "support/compilation.h"

typedef struct Op Op;
typedef struct Region Region;

typedef enum Opcode {
#define OP(id, name, flags) OP_##id,
#include "ir/ops.def"
    OP_COUNT
} Opcode;

typedef enum OpFlag {
    OP_ELEMENTWISE = 1,
    OP_COMMUTES = 2,
    OP_GIVES_BOOL = 4,
    OP_COSTLY = 8,   // not worth computing twice
    OP_BUILTIN = 16, // the language calls it by its name in the table
    OP_READS = 32,
    OP_WRITES = 64,
    OP_OBSERVED = 128, // has an effect other than on arrays
    OP_CONVERTS = 256, // its result may have another element type than its operand
} OpFlag;

const char *opcode_name(Opcode code);
bool opcode_has(Opcode code, OpFlag flags);

typedef enum Rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_UP, ROUND_DOWN, ROUNDING_COUNT } Rounding;

// The `ROUNDED` rows of elementwise.def: `plain` is OP_CAST, OP_DIV, OP_FMA or OP_SQRT.
Opcode with_rounding(Opcode plain, Rounding rounding);
Opcode without_rounding(Opcode code); // any other operation stays as it is
Rounding rounding_of(Opcode rounded);

// What is known about every element of an integer or bool value. A zeroed one knows nothing.
typedef struct IntegerFacts {
    bool bounded; // every element lies in [lowest, highest]
    int64_t lowest, highest;
    bool never_wraps;     // the defining operation cannot overflow
    uint8_t log2_divisor; // every element is a multiple of this power of two
    // Along an axis, in aligned groups of 2^n elements:
    uint8_t log2_constant[MAX_RANK];   // the elements of a group are equal
    uint8_t log2_contiguous[MAX_RANK]; // they count up by one, from a multiple of 2^n
} IntegerFacts;

// The result of an operation, an argument of a region, or a parameter of the kernel.
typedef struct Value {
    int id; // below `Kernel.value_count`, for tables on the side
    Type type;
    const char *name; // the user's, if there is one; not unique
    Op *op;           // NULL unless it is a result
    Region *region;   // NULL unless it is an argument
    int index;        // among the results, arguments or parameters
    IntegerFacts facts;
    struct Value *replacement; // see `apply_replacements`
} Value;

typedef VEC(Value *) ValueList;
typedef VEC(Op *) OpList;

enum {
    MAX_ARRAYS = 64, // `ArrayFacts.overlaps` has a bit for each
    MAX_ALIGNMENT = 16,
    SMALL_EXTENT_BITS = 30, // so that a sum of two extents fits 32 bits
    MAX_EXTENT_BITS = 60,   // a launch refuses longer axes
};

// What a variant may assume about an argument. Strides are in elements and may be zero or negative.
typedef struct ArrayFacts {
    int unit_axis; // the axis whose stride is 1, or -1
    int alignment; // bytes, up to MAX_ALIGNMENT, that divide the base and the strides of the other axes
    int extent_alignment; // bytes, up to MAX_ALIGNMENT, that divide the length of the unit axis
    bool small;           // extents are below 2^SMALL_EXTENT_BITS, and all offsets in elements fit an i32
    bool mappable; // a tensor map can describe it: fully aligned, rank 5 at most, not empty, extents below
                   // 2^SMALL_EXTENT_BITS, and byte strides positive and below 2^40
    uint64_t overlaps;     // the other arrays that may share memory with it, where either is writable
    int unit_extent_bound; // if not 0, the unit axis is no longer than this
} ArrayFacts;

typedef enum ArrayRole { ARRAY_INPUT, ARRAY_MUTABLE, ARRAY_OUTPUT, ARRAY_SCRATCH } ArrayRole;

typedef struct Array {
    const char *name;
    SourcePos pos;
    int index; // in `Kernel.arrays`
    ArrayRole role;
    DType dtype;
    int rank;
    // Each is a parameter, the same one wherever an extent's name is used, or else a constant that
    // belongs to no region.
    Value *extents[MAX_RANK];
    ArrayFacts facts;
} Array;

// Operands of the memory operations. An absent one is NULL.
typedef enum MemoryOperand {
    MEMORY_VALUE, // what is written; for ATOMIC_CAS, the desired value
    MEMORY_OTHER, // the scalar pad of a read (absent: zero), or the value that ATOMIC_CAS expects
    MEMORY_MASK,
    MEMORY_AXES, // then an `AxisOperand` group for each axis of the array
} MemoryOperand;

// Indices count elements from the start of the array, whatever view they came through. An element is inside
// when lower <= index < upper on every axis. All three are i64, or i32 once narrowed.
typedef enum AxisOperand {
    AXIS_INDEX,
    AXIS_LOWER, // a scalar in [0, extent]; absent: 0
    AXIS_UPPER, // a scalar in [lower, extent]; absent: the extent
    AXIS_OPERAND_COUNT,
} AxisOperand;

typedef enum CopyHint { HINT_AUTO, HINT_DIRECT, HINT_SHARED, HINT_LDGSTS, HINT_TMA } CopyHint;
typedef enum MemoryOrder { ORDER_RELAXED, ORDER_ACQUIRE, ORDER_RELEASE, ORDER_ACQ_REL } MemoryOrder;
typedef enum MemoryScope { SCOPE_BLOCK, SCOPE_DEVICE, SCOPE_SYSTEM } MemoryScope;

typedef enum AtomicKind {
    ATOMIC_ADD,
    ATOMIC_MIN,
    ATOMIC_MAX,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_XOR,
    ATOMIC_XCHG,
    ATOMIC_CAS,
    ATOMIC_LOAD,
    ATOMIC_STORE,
} AtomicKind;

// As the language spells them, in the order of their enums. Each list ends in NULL.
extern const char *const COPY_HINT_NAMES[],
    *const ORDER_NAMES[], *const SCOPE_NAMES[], *const ATOMIC_NAMES[], *const ROUNDING_NAMES[];

typedef struct MemoryAccess {
    const Array *array;
    CopyHint copy;
    int latency; // 1 to 10, or 0
    AtomicKind atomic;
    MemoryOrder order;
    MemoryScope scope;
} MemoryAccess;

// The first member of whatever a back end attaches to OP_MACHINE, so that the IR printer can show it.
typedef struct MachineInfo {
    void (*describe)(Text *text, const Op *op); // appends the name and attributes
} MachineInfo;

struct Op {
    Opcode code;
    SourcePos pos;
    ValueList operands, results;
    Region *regions[2]; // unused ones are NULL
    Region *parent;
    Op *previous, *next;
    union {
        uint64_t bits; // as stored in memory, zero-extended
        int axis;
        int permutation[MAX_RANK];
        struct {
            int axis;
            bool commutes, reverse;
            Opcode extreme; // of `argmax` or `argmin`: OP_MAXIMUM or OP_MINIMUM; otherwise 0
        } fold;
        MemoryAccess memory;
        struct {
            const char **texts;
        } print;
        const char *message;
        MachineInfo *machine;
    };
};

struct Region {
    Op *owner; // NULL for the kernel's own
    ValueList arguments;
    Op *first, *last; // a finished region ends in OP_YIELD
};

typedef struct Parameter {
    const char *name; // NULL for an extent that has only an expression
    bool is_extent;   // an i64 that is never negative; otherwise one of the kernel's scalars
    Value *value;
} Parameter;

// Zero leaves the choice to the compiler.
typedef struct Hints {
    int warps, stages, cluster, occupancy;
    CopyHint copy; // for every load
    int split;     // the blocks that share a loop of products
} Hints;

// One kernel with all of its constants and types bound.
typedef struct Kernel {
    Compilation *compilation;
    const char *name;
    SourcePos pos;
    bool fast_math;
    Hints hints;
    VEC(Array *) arrays; // in the order of the signature: inputs, outputs, scratch
    VEC(Parameter) parameters;
    Region *launch;  // scalar code for the host; its first three yields are the block counts, as i64
    int guard_count; // its first top-level assertions, which guard constants and are no `requires`
    Region *body;
    int value_count;
} Kernel;

#define FOR_EACH_OP(op, region) for (Op *op = (region)->first; op; op = op->next)

// Visits the operations of a region and of all regions inside it, each before those that it holds.
#define FOR_EACH_NESTED_OP(op, region) for (Op *op = (region)->first; op; op = next_nested_op(op, region))
Op *next_nested_op(const Op *op, const Region *root);

static inline Value *operand(const Op *op, int index) {
    return op->operands.items[index];
}

static inline Value *result(const Op *op, int index) {
    return op->results.items[index];
}

static inline int axis_operand_index(int axis, AxisOperand which) {
    return MEMORY_AXES + axis * AXIS_OPERAND_COUNT + (int)which;
}

static inline Value *axis_operand(const Op *op, int axis, AxisOperand which) {
    return operand(op, axis_operand_index(axis, which));
}

static inline bool is_defined_by(const Value *value, Opcode code) {
    return value->op && value->op->code == code;
}

// The region in which `value` is defined; NULL for parameters and the constants of `Array.extents`.
Region *defining_region(const Value *value);
bool region_contains(const Region *outer, const Region *inner); // true when they are the same
bool arrays_may_overlap(const Array *a, const Array *b);        // true when they are the same

#endif
