// The binding of a signature, for callers that go on after errors.
#ifndef TILEC_IR_CHECK_SIGNATURE_BIND_H
#define TILEC_IR_CHECK_SIGNATURE_BIND_H

#include "ir/check/terms/builder.h"

// Gives the builder that made `Builder.binding`; its `failures` tell whether the binding holds.
Builder *try_binding(Compilation *compilation, const Signature *signature, const BindRequest *request,
                     bool quiet);

// The same, to report why no combination of the choices binds.
Builder *report_binding(Compilation *compilation, const Signature *signature, const BindRequest *request);

// Reports that nothing gives a value to a type variable, an extent or a scalar.
void complain_of_missing(Builder *builder, const Symbol *symbol);

#endif
