// NVIDIA's guideline for copying a tile to shared memory (GTC 2025, S72683).
#ifndef TILEC_CODEGEN_MEMORY_COPY_RULE_H
#define TILEC_CODEGEN_MEMORY_COPY_RULE_H

#include "ir/ir.h"

typedef enum CopyPath { COPY_DIRECT, COPY_LDG_STS, COPY_LDGSTS, COPY_TMA } CopyPath;

typedef struct CopyQuestion {
    int bytes;
    int alignment; // of base, pitch and corner
    bool has_unit_stride;
    bool is_worth_single_elements; // a small tile of whole words, which nobody should wait for
    bool loop_waits_on_tma;
    const char *tma_obstacle; // why TMA cannot be used whatever the size, or NULL
    CopyHint hint;
} CopyQuestion;

typedef struct CopyAnswer {
    CopyPath path;
    const char *reason;
} CopyAnswer;

CopyAnswer choose_copy(CopyQuestion question);
const char *copy_path_name(CopyPath path);

#endif
