// A parsed source file and the signatures of its kernels.
//
// The steps are `load_module`, `bind_signature` (binding.h) and `build_kernel` (build.h). Each runs inside
// `compilation_run`, allocates in that compilation, and abandons it after reporting errors. What a step
// returns is never changed again, so threads may share it while its compilation lives.
#ifndef TILEC_IR_CHECK_MODULE_H
#define TILEC_IR_CHECK_MODULE_H

#include "ir/ir.h"
#include "parser/imports.h"
#include "support/name_table.h"

// Holds every integer of the language: -2^63 to 2^64 - 1.
__extension__ typedef __int128 ExactInteger;

typedef enum ConstantKind { CONSTANT_INTEGER, CONSTANT_FLOAT, CONSTANT_BOOL, CONSTANT_TYPE } ConstantKind;

// The value of a `const`, or of anything else that a caller sets by name.
typedef struct Constant {
    ConstantKind kind;
    union {
        ExactInteger integer;
        double real;
        bool truth;
        DType dtype;
    };
} Constant;

bool same_constant(Constant a, Constant b);
const char *constant_text(Arena *arena, Constant constant); // as the language spells it

typedef enum SymbolKind {
    SYMBOL_ARRAY,
    SYMBOL_SCALAR,
    SYMBOL_EXTENT,
    SYMBOL_TYPE_VARIABLE, // with or without a `const` entry
    SYMBOL_CONSTANT,
} SymbolKind;

// A name that a signature declares.
typedef struct Symbol {
    SymbolKind kind;
    const char *name;
    SourcePos pos;
    int index;           // in `Signature.symbols`
    bool has_default;    // for an array: it has a fill
    bool is_optional;    // an array that may be absent
    bool follows_choice; // it is a choice, or is worked out from one

    // Arrays and scalars:
    const char *type_text;              // as written
    const struct Symbol *type_variable; // NULL unless the type is one

    // Arrays:
    ArrayRole role;
    int array_index;                               // in `Signature.arrays` and `Kernel.arrays`
    int rank;                                      // an array of rank 0 has the extents [1] in the IR
    const char *extent_texts[MAX_RANK];            // as written
    const struct Symbol *extent_symbols[MAX_RANK]; // NULL where the extent is not a bare named extent

    const struct Declaration *syntax; // NULL for extents, and for type variables without a default
} Symbol;

typedef VEC(const Symbol *) SymbolList;

// A choice, or one entry of `@tune`.
typedef struct TuneAxis {
    const char *name;
    const Symbol *constant; // NULL for a hint
    VEC(Constant) values;
} TuneAxis;

typedef struct Signature {
    const struct Module *module;
    const char *name;
    SourcePos pos;
    SymbolList symbols;
    SymbolList parameters; // what a caller passes, in order: arrays and scalars, then outputs
    SymbolList arrays;     // inputs, outputs, scratch
    VEC(TuneAxis) tune;
    VEC(TuneAxis) choices; // in their order of declaration, each with distinct values
    NameTable symbols_by_name;
    const struct KernelSyntax *syntax;
} Signature;

typedef struct Module {
    const Source *source;
    SourceFiles files; // the first is `source`; the others are those that it imports
    VEC(const Signature *) kernels;
    VEC(const HelperSyntax *) helpers; // of all the files
    NameTable kernels_by_name, helpers_by_name, constants_by_name;
} Module;

// Parses the compilation's source and its imports, and reports what is wrong whatever the caller binds,
// outside the bodies.
const Module *load_module(Compilation *compilation);

// These allocate nothing, and give NULL for an unknown name.
const Signature *find_kernel(const Module *module, const char *name);
const Symbol *find_symbol(const Signature *signature, const char *name);

// Whether code at `use` can name the helper or the constant of a file that is declared at `declaration`.
bool is_visible(const Module *module, SourcePos use, SourcePos declaration);

#endif
