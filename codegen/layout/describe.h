// Layouts in dumps of the IR.
#ifndef TILEC_CODEGEN_LAYOUT_DESCRIBE_H
#define TILEC_CODEGEN_LAYOUT_DESCRIBE_H

#include "codegen/machine/backend.h"

// For `print_annotated_kernel`. Appends the columns of the value's layout, once it has one, as in
// " registers=1,2,128 lanes=4,8,16,32,64". Those of a cluster's blocks follow the warps'.
void describe_layout(Text *text, const Value *value, void *backend);

#endif
