// Limits that keep the building of any kernel within about a second. lexer.h and syntax.h have those on the
// text.
#ifndef TILEC_IR_CHECK_LIMITS_H
#define TILEC_IR_CHECK_LIMITS_H

enum {
    MAX_SYMBOLS = 1024,      // the names that one signature declares
    MAX_COMBINATIONS = 4096, // of a kernel's choices
    MAX_INLINING_DEPTH = 64,
    MAX_UNROLLED_ITERATIONS = 4096,  // of one loop
    MAX_VALUES = 1 << 17,            // in the IR of one kernel
    MAX_STEPS = 1 << 20,             // expressions and statements gone through, with inlining and unrolling
    MAX_CHECK_STEPS = 2 * MAX_STEPS, // the same, for all the kernels of a file
    MAX_BUILD_MEBIBYTES = 512,
};

#endif
