// Converts between paths and `file:` URIs. The results are to be freed, and are NULL if memory ran out.
#ifndef TILEC_LSP_URI_H
#define TILEC_LSP_URI_H

#include <stdbool.h>

bool is_file_uri(const char *uri);
char *path_of_uri(const char *uri);
char *uri_of_path(const char *absolute_path);

#endif
