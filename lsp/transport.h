// JSON-RPC messages on standard input and output, each behind a Content-Length header.
#ifndef TILEC_LSP_TRANSPORT_H
#define TILEC_LSP_TRANSPORT_H

#include <jansson.h>
#include <stdbool.h>

typedef enum RpcError {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_NOT_INITIALIZED = -32002,
} RpcError;

// The next message that is JSON, or NULL at the end of the input. Any others are answered with an error.
json_t *receive_message(void);

// These take over `result` and `params`. A NULL `id` or `result` is sent as null.
void send_result(json_t *id, json_t *result);
void send_error(json_t *id, RpcError code, const char *message);
void send_notification(const char *method, json_t *params);

#endif
