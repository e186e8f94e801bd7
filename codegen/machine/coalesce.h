// Layouts that suit memory, and within that the kernel's reductions and scans.
#ifndef TILEC_CODEGEN_MACHINE_COALESCE_H
#define TILEC_CODEGEN_MACHINE_COALESCE_H

#include "codegen/machine/backend.h"

// The layout in which `access` is fastest, given the kernel's other accesses.
Layout coalesced_layout(const Backend *backend, const Access *access, Team team);
// For a tile that no access has a say in.
Layout default_layout(const Backend *backend, Type type, Team team);

#endif
