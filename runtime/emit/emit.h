// The texts that tilec_emit writes about a generated program.
#ifndef TILEC_RUNTIME_EMIT_EMIT_H
#define TILEC_RUNTIME_EMIT_EMIT_H

#include "runtime/kernel/variant.h"

void write_explanation(Text *text, const Generated *generated);
void write_explanation_json(Text *text, const Generated *generated);

// What the program takes for granted about one array, as a phrase: "axis 1 has stride 1; ...".
void write_assumptions(Text *text, const Array *array);

// With quotes, and escaped so that C and JSON both read it back.
void write_quoted(Text *text, const char *string, bool for_json);

void write_launcher_header(Text *text, const Call *call, const Generated *generated);
void write_launcher(Text *text, const Call *call, const Generated *generated, Bytes cubin);

#endif
