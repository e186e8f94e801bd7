// NumPy's .npy files.
#ifndef TILEC_CLI_ARRAYS_NPY_H
#define TILEC_CLI_ARRAYS_NPY_H

#include <stdio.h>
#include <tilec.h>

// Reads format 1, 2 or 3 into a host array in this machine's byte order; Fortran order becomes strides.
// Returns NULL, or what is wrong with the file.
const char *read_npy(FILE *file, tilec_value *array);

// Writes a host array, as float32 if NumPy lacks its type. A failure shows in ferror(file).
void write_npy(FILE *file, const tilec_value *array);

#endif
