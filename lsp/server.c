// The life of a session, and which function handles each message.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "lsp/answers.h"
#include "lsp/transport.h"

typedef enum Stage { STAGE_STARTING, STAGE_SERVING, STAGE_SHUT_DOWN } Stage;

typedef struct Server {
    Workspace workspace;
    Stage stage;
} Server;

// NULL for anything but a string that C can hold.
static const char *string_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    const char *string = json_string_value(value);
    return string && strlen(string) == json_string_length(value) ? string : NULL;
}

// ---- Notifications

static void send_diagnostics(const Document *document, json_t *diagnostics) {
    send_notification("textDocument/publishDiagnostics",
                      json_pack("{ss sO* sO}", "uri", document->uri, "version", document->version,
                                "diagnostics", diagnostics));
}

static json_t *diagnose(const Query *query) {
    return json_pack("{so sb}", "diagnostics", list_diagnostics(query), "imports",
                     query->outline->imports.count);
}

static void publish(const Server *server, Document *document, bool even_if_unchanged) {
    json_t *outcome = answer_query(&server->workspace, document, 0, diagnose);
    json_t *diagnostics = json_object_get(outcome, "diagnostics");
    document->has_imports = json_is_true(json_object_get(outcome, "imports"));
    if (diagnostics && (even_if_unchanged || !json_equal(diagnostics, document->diagnostics))) {
        json_decref(document->diagnostics);
        document->diagnostics = json_incref(diagnostics);
        send_diagnostics(document, diagnostics);
    }
    json_decref(outcome);
}

// After a change to one document, or with NULL to the files on the disk.
static void refresh(const Server *server, Document *changed) {
    if (changed)
        publish(server, changed, true);
    for (Document *document = server->workspace.documents; document; document = document->next)
        if (document != changed && document->has_imports)
            publish(server, document, false);
}

static void set_version(Document *document, const json_t *identifier) {
    json_t *version = json_object_get(identifier, "version");
    json_decref(document->version);
    document->version = json_is_integer(version) ? json_incref(version) : NULL;
}

static void notice(Server *server, const char *method, const json_t *params) {
    const json_t *identifier = json_object_get(params, "textDocument");
    const char *uri = string_at(identifier, "uri");
    Document *document = uri ? find_document(&server->workspace, uri) : NULL;
    if (!strcmp(method, "textDocument/didOpen") && uri) {
        document = document ? document : open_document(&server->workspace, uri);
        if (!document)
            return;
        edit_document(document, identifier);
        set_version(document, identifier);
        refresh(server, document);
    } else if (!strcmp(method, "textDocument/didChange") && document) {
        const json_t *changes = json_object_get(params, "contentChanges");
        for (size_t i = 0; i < json_array_size(changes); i++)
            edit_document(document, json_array_get(changes, i));
        set_version(document, identifier);
        refresh(server, document);
    } else if (!strcmp(method, "textDocument/didClose") && document) {
        json_array_clear(document->diagnostics);
        send_diagnostics(document, document->diagnostics);
        close_document(&server->workspace, document);
        refresh(server, NULL);
    } else if (!strcmp(method, "textDocument/didSave") ||
               !strcmp(method, "workspace/didChangeWatchedFiles")) {
        refresh(server, NULL);
    }
}

// ---- Requests

// The editor is asked for the whole text at each change, so that one lost message does no lasting harm.
static json_t *describe_server(void) {
    enum { SYNC_FULL = 1 };
    return json_pack("{s{s{sb si sb} sb sb s{s[s]}} s{ss ss}}", "capabilities", "textDocumentSync",
                     "openClose", true, "change", SYNC_FULL, "save", true, "hoverProvider", true,
                     "definitionProvider", true, "completionProvider", "triggerCharacters", "@", "serverInfo",
                     "name", "tilec", "version", tilec_version());
}

static void answer_at_position(const Server *server, json_t *id, const json_t *params, Answer *answer) {
    const char *uri = string_at(json_object_get(params, "textDocument"), "uri");
    const Document *document = uri ? find_document(&server->workspace, uri) : NULL;
    size_t offset;
    if (uri && !document)
        send_result(id, NULL);
    else if (document && offset_of_position(&document->source, json_object_get(params, "position"), &offset))
        send_result(id, answer_query(&server->workspace, document, offset, answer));
    else
        send_error(id, RPC_INVALID_PARAMS, "expected a textDocument with a uri, and a position");
}

static void respond(Server *server, json_t *id, const char *method, const json_t *params) {
    bool initializes = !strcmp(method, "initialize");
    if (server->stage == STAGE_STARTING && !initializes) {
        send_error(id, RPC_NOT_INITIALIZED, "'initialize' must come first");
    } else if (server->stage == STAGE_STARTING) {
        server->stage = STAGE_SERVING;
        send_result(id, describe_server());
    } else if (server->stage == STAGE_SHUT_DOWN || initializes) {
        send_error(id, RPC_INVALID_REQUEST,
                   initializes ? "'initialize' came twice" : "only 'exit' may follow 'shutdown'");
    } else if (!strcmp(method, "shutdown")) {
        server->stage = STAGE_SHUT_DOWN;
        send_result(id, NULL);
    } else if (!strcmp(method, "textDocument/hover")) {
        answer_at_position(server, id, params, hover);
    } else if (!strcmp(method, "textDocument/definition")) {
        answer_at_position(server, id, params, find_definition);
    } else if (!strcmp(method, "textDocument/completion")) {
        answer_at_position(server, id, params, complete);
    } else {
        send_error(id, RPC_METHOD_NOT_FOUND, "this server has no such method");
    }
}

// False once the editor says to exit.
static bool handle(Server *server, const json_t *message) {
    const char *method = string_at(message, "method");
    const json_t *params = json_object_get(message, "params");
    json_t *id = json_object_get(message, "id");
    bool has_valid_id = json_is_integer(id) || json_is_string(id);
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return true; // a response, though this server asks nothing
    if (!method || (id && !has_valid_id))
        send_error(has_valid_id ? id : NULL, RPC_INVALID_REQUEST,
                   "expected an object with a method, and with no id but an integer or a string");
    else if (!strcmp(method, "exit"))
        return false;
    else if (id)
        respond(server, id, method, params);
    else if (server->stage == STAGE_SERVING)
        notice(server, method, params);
    return true;
}

bool tilec_serve_lsp(const LspSettings *settings) {
    // Otherwise `explain` would run NVRTC to count registers, which is too slow for a hover.
    setenv("TILEC_COMPILE", "never", true);
    signal(SIGPIPE, SIG_IGN);
    Server server = {.workspace.settings = settings};
    for (bool goes_on = true; goes_on && !ferror(stdout);) {
        json_t *message = receive_message();
        goes_on = message && handle(&server, message);
        json_decref(message);
    }
    while (server.workspace.documents)
        close_document(&server.workspace, server.workspace.documents);
    return server.stage == STAGE_SHUT_DOWN;
}
