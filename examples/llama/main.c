// Continues a prompt with a Hugging Face Llama checkpoint, taking and printing token ids.
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "examples/llama/sequence.h"
#include "examples/llama/support.h"

#define USAGE                                                                                                \
    "usage: llama FOLDER TOKEN_ID... [OPTIONS]\n"                                                            \
    "  --steps N               the most tokens to add (default 32)\n"                                        \
    "  --temperature T         divides the logits; 0, the default, takes the likeliest token\n"              \
    "  --top-p P               draws among the likeliest tokens that reach this probability (default 1)\n"   \
    "  --seed N                of the draws (default 0)\n"                                                   \
    "  --device auto|cpu|cuda  auto takes the GPU if there is one\n"                                         \
    "  --logits FILE           saves each step's logits, as raw f32\n"

typedef struct Request {
    const char *folder, *device, *logits_path;
    int32_t *prompt;
    int64_t prompt_length, steps;
    Sampling sampling;
} Request;

static _Noreturn void refuse(const char *problem, const char *word) {
    fprintf(stderr, "llama: %s%s\n" USAGE, problem, word);
    exit(2);
}

static int32_t parse_number(const char *text) {
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT32_MAX)
        refuse("expected a number from 0 to 2147483647, got ", text);
    return (int32_t)number;
}

static double parse_real(const char *text, double least, double most, const char *expected) {
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= least && number <= most))
        refuse(expected, text);
    return number;
}

static void parse_option(Request *request, const char *name, const char *value) {
    if (!strcmp(name, "--help")) {
        fputs(USAGE, stdout);
        exit(0);
    }
    if (!value)
        refuse("no value follows ", name);
    if (!strcmp(name, "--steps"))
        request->steps = parse_number(value);
    else if (!strcmp(name, "--temperature"))
        request->sampling.temperature =
            parse_real(value, 0, FLT_MAX, "expected a temperature of 0 or more, got ");
    else if (!strcmp(name, "--top-p"))
        request->sampling.top_p =
            parse_real(value, FLT_MIN, 1, "expected a probability above 0, up to 1, got ");
    else if (!strcmp(name, "--seed"))
        request->sampling.seed = parse_number(value);
    else if (!strcmp(name, "--device"))
        request->device = value;
    else if (!strcmp(name, "--logits"))
        request->logits_path = value;
    else
        refuse("unknown option ", name);
}

static Request parse_request(int argc, char **argv) {
    Request request = {.device = "auto", .steps = 32, .sampling = {.top_p = 1}};
    request.prompt = allocate((size_t)argc, sizeof(int32_t));
    for (int i = 1; i < argc; i++) {
        if (!strncmp(argv[i], "--", 2)) {
            parse_option(&request, argv[i], argv[i + 1]);
            i++;
        } else if (!request.folder) {
            request.folder = argv[i];
        } else {
            request.prompt[request.prompt_length++] = parse_number(argv[i]);
        }
    }
    if (request.prompt_length == 0)
        refuse("expected a folder and at least one token id", "");
    if (request.sampling.temperature == 0 && request.sampling.top_p < 1)
        refuse("--top-p needs a --temperature above 0", "");
    return request;
}

static void check_request(const Request *request, const Config *config) {
    for (int64_t i = 0; i < request->prompt_length; i++)
        if (request->prompt[i] >= config->vocabulary)
            fail("token %" PRId32 " is outside the vocabulary of %" PRId64, request->prompt[i],
                 config->vocabulary);
    if (request->prompt_length + request->steps > config->max_positions)
        fail("the prompt and --steps come to %" PRId64 " tokens, and the model takes %" PRId64,
             request->prompt_length + request->steps, config->max_positions);
}

static tilec_stream open_stream(const char *device) {
    if (!strcmp(device, "auto"))
        device = tilec_gpu_count() > 0 ? "cuda" : "cpu";
    tilec_stream stream = TILEC_CPU;
    if (!strcmp(device, "cuda"))
        check(tilec_stream_create(0, &stream));
    else if (strcmp(device, "cpu") != 0)
        refuse("unknown device ", device);
    return stream;
}

static bool is_stop_token(const Config *config, int32_t token) {
    for (int i = 0; i < config->stop_token_count; i++)
        if (config->stop_tokens[i] == token)
            return true;
    return false;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void append_logits(const Sequence *sequence, size_t count, FILE *file, const char *path) {
    float *logits = allocate(count, sizeof *logits);
    sequence_logits(sequence, logits);
    if (fwrite(logits, sizeof *logits, count, file) != count || fflush(file) != 0)
        fail("%s: %s", path, strerror(errno));
    free(logits);
}

static void generate(Sequence *sequence, const Request *request, const Config *config) {
    FILE *logits = request->logits_path ? fopen(request->logits_path, "wb") : NULL;
    if (request->logits_path && !logits)
        fail("%s: %s", request->logits_path, strerror(errno));
    double prompt_done = 0;
    int steps = 0;
    for (bool stopped = false; !stopped && steps < request->steps; steps++) {
        int32_t token = sequence_step(sequence);
        if (token < 0)
            fail("the logits are not finite, so no token can be drawn");
        printf("%" PRId32 "\n", token);
        stopped = is_stop_token(config, token);
        if (logits)
            append_logits(sequence, (size_t)config->vocabulary, logits, request->logits_path);
        if (steps == 0)
            prompt_done = now();
    }
    if (steps > 1)
        fprintf(stderr, "decoded at %.2f tokens/s\n", (steps - 1) / (now() - prompt_done));
    if (logits)
        fclose(logits);
}

int main(int argc, char **argv) {
    Request request = parse_request(argc, argv);
    tilec_stream stream = open_stream(request.device);
    Config config = config_read(request.folder);
    check_request(&request, &config);
    Weights weights = weights_load(request.folder, &config, stream);
    Sequence *sequence = sequence_create(&config, &weights, stream, request.sampling, request.prompt,
                                         request.prompt_length, request.steps);

    generate(sequence, &request, &config);

    sequence_destroy(sequence);
    weights_free(&weights, &config, stream);
    tilec_stream_destroy(stream);
    free(request.prompt);
    return 0;
}
