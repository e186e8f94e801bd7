// Finds the names that a signature declares, and what each of them is.
#ifndef TILEC_IR_CHECK_SIGNATURE_SYMBOLS_H
#define TILEC_IR_CHECK_SIGNATURE_SYMBOLS_H

#include "ir/check/module.h"
#include "parser/syntax.h"

Signature *declare_signature(Compilation *compilation, const Module *module, const KernelSyntax *syntax);

void report_redeclaration(Compilation *compilation, const char *name, SourcePos pos, SourcePos earlier);

#endif
