// The passes that turn operations of the language into those of the machine. codegen.c gives their order.
#ifndef TILEC_CODEGEN_LOWER_PASSES_H
#define TILEC_CODEGEN_LOWER_PASSES_H

#include "codegen/machine/backend.h"

// These come before the target-independent passes.
void halve_scaled_products(Kernel *kernel);
void expand_shape_ops(Kernel *kernel);

void lower_interface(Backend *backend);
void count_loops(Backend *backend);
void defer_folds(Backend *backend);
void loosen_quotients(Backend *backend);
void lower_folds(Backend *backend);
void lower_effects(Backend *backend);
void share_extremes(Backend *backend);
void lower_histograms(Backend *backend);
void lower_sorts(Backend *backend);
void lower_takes(Backend *backend);

#endif
