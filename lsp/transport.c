#define _GNU_SOURCE // strcasestr
#include "lsp/transport.h"

#include <stdlib.h>
#include <string.h>

// Room for the largest source file with every character escaped.
enum { MAX_MESSAGE_BYTES = 64 << 20 };

static void send_message(json_t *message) {
    char *text = json_dumps(message, JSON_COMPACT);
    if (text) {
        printf("Content-Length: %zu\r\n\r\n%s", strlen(text), text);
        fflush(stdout);
    }
    free(text);
    json_decref(message);
}

void send_result(json_t *id, json_t *result) {
    send_message(json_pack("{ss sO? so?}", "jsonrpc", "2.0", "id", id, "result", result));
}

void send_error(json_t *id, RpcError code, const char *message) {
    send_message(json_pack("{ss sO? s{si ss}}", "jsonrpc", "2.0", "id", id, "error", "code", code, "message",
                           message));
}

void send_notification(const char *method, json_t *params) {
    send_message(json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", params));
}

// Gives the length of the content, or -1 if none is stated. The header is looked for anywhere in a line, so
// that the reader finds its place again after content whose length was wrong.
static long read_headers(void) {
    static const char HEADER[] = "Content-Length:";
    char *line = NULL;
    size_t capacity = 0;
    long length = -1;
    for (bool started = false; getline(&line, &capacity, stdin) > 0;) {
        bool is_blank = line[strspn(line, "\r")] == '\n';
        if (is_blank && started)
            break;
        started = !is_blank;
        const char *header = strcasestr(line, HEADER);
        if (header)
            length = strtol(header + strlen(HEADER), NULL, 10);
    }
    free(line);
    return length;
}

static json_t *read_content(size_t length) {
    char *content = malloc(length + 1);
    json_error_t error = {0};
    size_t received = content ? fread(content, 1, length, stdin) : 0;
    json_t *message =
        content ? json_loadb(content, received, JSON_ALLOW_NUL | JSON_DECODE_ANY, &error) : NULL;
    if (!message && !feof(stdin)) {
        char text[64]; // Jansson's own message quotes the content, which may not be UTF-8
        snprintf(text, sizeof text, "the content is not valid JSON at byte %d", error.position);
        send_error(NULL, RPC_PARSE_ERROR, text);
    }
    free(content);
    return message;
}

json_t *receive_message(void) {
    for (;;) {
        long length = read_headers();
        if (feof(stdin) || ferror(stdin))
            return NULL;
        json_t *message = NULL;
        if (length < 0 || length > MAX_MESSAGE_BYTES)
            send_error(NULL, RPC_PARSE_ERROR, "a message needs a Content-Length of at most 64 MiB");
        else
            message = read_content((size_t)length);
        if (message)
            return message;
    }
}
