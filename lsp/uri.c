#include "lsp/uri.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

bool is_file_uri(const char *uri) {
    return !strncmp(uri, "file:/", strlen("file:/"));
}

char *path_of_uri(const char *uri) {
    const char *cursor = uri + strlen("file:");
    if (cursor[1] == '/') // a host follows, which is mostly empty
        cursor += 2 + strcspn(cursor + 2, "/");
    char *path = calloc(strlen(cursor) + 1, 1);
    for (char *out = path; path && *cursor; out++) {
        bool escaped =
            *cursor == '%' && isxdigit((unsigned char)cursor[1]) && isxdigit((unsigned char)cursor[2]);
        *out = (char)(escaped ? strtol((char[]){cursor[1], cursor[2], '\0'}, NULL, 16) : *cursor);
        cursor += escaped ? 3 : 1;
    }
    return path;
}

char *uri_of_path(const char *absolute_path) {
    char *uri = malloc(sizeof "file://" + 3 * strlen(absolute_path));
    if (!uri)
        return NULL;
    char *out = stpcpy(uri, "file://");
    for (const char *c = absolute_path; *c; c++)
        out += snprintf(out, sizeof "%00", is_word_character(*c) || strchr("/.-~", *c) ? "%c" : "%%%02X",
                        (unsigned char)*c);
    return uri;
}
