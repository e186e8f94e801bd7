// The IR as text.
#ifndef TILEC_IR_PRINT_H
#define TILEC_IR_PRINT_H

#include "ir/ir.h"

// Values are numbered in order of appearance, so the text does not depend on their ids. Constants are shown
// where they are used, and integer facts as comments.
void print_kernel(Text *text, const Kernel *kernel);

// The same, with what `annotate`, which may be NULL, appends after the type of each value that is defined.
void print_annotated_kernel(Text *text, const Kernel *kernel, void (*annotate)(Text *, const Value *, void *),
                            void *context);

#endif
