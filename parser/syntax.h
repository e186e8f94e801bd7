// The syntax tree. It is never changed once it is parsed.
#ifndef TILEC_PARSER_SYNTAX_H
#define TILEC_PARSER_SYNTAX_H

#include "lexer/lexer.h"

enum { MAX_NESTING = 256 }; // of expressions, blocks and helper calls together

typedef struct Expr Expr;
typedef struct Statement Statement;
typedef struct Declaration Declaration;
typedef VEC(const Expr *) ExprList;
typedef VEC(const Statement *) Block;
typedef VEC(const Declaration *) DeclarationList;

typedef enum ExprKind {
    EXPR_INTEGER,
    EXPR_FLOAT,
    EXPR_BOOL,      // `integer` is 0 or 1
    EXPR_STRING,    // `text`
    EXPR_NAME,      // `text`
    EXPR_UNARY,     // operation left
    EXPR_BINARY,    // left operation right
    EXPR_CAST,      // left as right
    EXPR_CALL,      // text(items)
    EXPR_SUBSCRIPT, // left[items]; `text` is the name at the root of `left`, or NULL if it is no name
    EXPR_TUPLE,     // (items)
    EXPR_LIST,      // [items]
    EXPR_OPTION,    // text = left, among arguments
    EXPR_RANGE,     // left..right by step, among subscripts
    EXPR_COLON,     // among subscripts
    EXPR_NONE,
} ExprKind;

struct Expr {
    ExprKind kind;
    bool parenthesized;
    SourcePos pos;   // of the operator or the name
    SourcePos whole; // of all of it
    int offset, bytes;
    union {
        uint64_t integer;
        double real;
        const char *text;
        TokenKind operation;
    };
    const Expr *left, *right;
    const Expr *step; // NULL unless it is a range with one
    ExprList items;
};

// A parameter, an output, a scratch array or a constant.
struct Declaration {
    const char *name;
    SourcePos pos;
    bool is_mutable, is_array;
    const Expr *type; // a name; NULL for a constant or a helper's parameter
    ExprList extents;
    const Expr *value;   // the default or the fill, if any; the first candidate of a choice
    ExprList candidates; // of a choice
};

typedef struct Arm {
    const Expr *condition; // NULL for the final `else`
    Block body;
} Arm;

typedef VEC(Arm) ArmList;

typedef enum StatementKind {
    STATEMENT_LET,    // let target = value
    STATEMENT_VAR,    // var target = value
    STATEMENT_CONST,  // const constants
    STATEMENT_ASSIGN, // target = value, or target operation= value
    STATEMENT_CALL,   // value
    STATEMENT_IF,     // arms
    STATEMENT_FOR,    // for target in value..end by step body
    STATEMENT_WHILE,  // while value body
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
    STATEMENT_RETURN, // with or without a value
} StatementKind;

struct Statement {
    StatementKind kind;
    SourcePos pos;      // of the keyword or the assignment operator
    const Expr *target; // a name or a tuple of names; an assignment may give each subscripts
    const Expr *value, *end, *step;
    TokenKind operation; // TOKEN_ASSIGN for a plain assignment
    bool unrolled;
    DeclarationList constants;
    ArmList arms;
    Block body;
};

typedef struct KernelSyntax {
    const char *name;
    SourcePos pos, grid_pos;
    ExprList attributes; // names and calls
    DeclarationList inputs, outputs, constants, scratch;
    ExprList requirements, grid;
    Block body;
} KernelSyntax;

typedef struct HelperSyntax {
    const char *name;
    SourcePos pos, end_pos;
    DeclarationList parameters;
    Block body;
} HelperSyntax;

typedef struct SyntaxTree {
    ExprList imports; // strings
    VEC(const KernelSyntax *) kernels;
    VEC(const HelperSyntax *) helpers;
    DeclarationList constants;
} SyntaxTree;

#endif
