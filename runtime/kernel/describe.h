// Puts a variant into words, for messages and reports.
#ifndef TILEC_RUNTIME_KERNEL_DESCRIBE_H
#define TILEC_RUNTIME_KERNEL_DESCRIBE_H

#include "runtime/kernel/call.h"

// "matmul for sm_90a with T=bf16 TM=128", with the hints that are set and the arrays that are absent.
void write_instance(Text *text, const Instance *instance);

// What the program takes for granted about one array, as a phrase: "stride 1 on axis 1, ...".
void write_assumptions(Text *text, const Array *array);

// Fails as a launch must whose variant is not cached, when compiling is forbidden.
tilec_status fail_uncached(const Call *call);

#endif
