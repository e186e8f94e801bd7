// Converts between the three ways to name a place in a text: an offset in bytes, the compiler's line and
// column, which count characters from 1, and the protocol's, which count UTF-16 code units from 0.
#ifndef TILEC_LSP_POSITIONS_H
#define TILEC_LSP_POSITIONS_H

#include <jansson.h>

#include "support/compilation.h"

typedef struct ByteRange {
    size_t begin, end;
} ByteRange;

// A place past the end of its line or of the text stands for that end.
ByteRange bytes_of_pos(const Source *source, SourcePos pos);
bool offset_of_position(const Source *source, const json_t *position, size_t *offset); // false if malformed

json_t *range_json(const Source *source, ByteRange bytes);

#endif
