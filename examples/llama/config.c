// Reads a model's configuration as `transformers` does, whether an old or a new version wrote it.
#include "examples/llama/config.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "examples/llama/support.h"

#define REQUIRED 0        // as a fallback
#define MAX_COUNT 1000000 // keeps the product of any three within 64 bits
#define TWO_PI 6.283185307179586
#define GENERATION_FILE "generation_config.json"

typedef struct Section {
    const char *path;
    json_t *object;
} Section;

// A null counts as absent.
static json_t *member(Section section, const char *key) {
    json_t *value = json_object_get(section.object, key);
    return json_is_null(value) ? NULL : value;
}

static double read_number(Section section, const char *key, double fallback) {
    json_t *value = member(section, key);
    if (!value && fallback == REQUIRED)
        fail("%s: %s is missing", section.path, key);
    if (value && json_number_value(value) <= 0)
        fail("%s: %s must be a positive number", section.path, key);
    return value ? json_number_value(value) : fallback;
}

static int64_t read_count(Section section, const char *key, int64_t fallback) {
    double count = read_number(section, key, (double)fallback);
    if (count != floor(count) || count > MAX_COUNT)
        fail("%s: %s must be a whole number, at most %d", section.path, key, MAX_COUNT);
    return (int64_t)count;
}

static const char *read_text(Section section, const char *key, const char *fallback) {
    json_t *value = member(section, key);
    if (value && !json_is_string(value))
        fail("%s: %s must be a string", section.path, key);
    return value ? json_string_value(value) : fallback;
}

static void require_text(Section section, const char *key, const char *supported) {
    const char *text = read_text(section, key, supported);
    if (strcmp(text, supported) != 0)
        fail("%s: %s is \"%s\", and only \"%s\" is supported", section.path, key, text, supported);
}

static bool read_flag(Section section, const char *key) {
    json_t *value = member(section, key);
    if (value && !json_is_boolean(value))
        fail("%s: %s must be true or false", section.path, key);
    return json_is_true(value);
}

static double read_positions(Section top) {
    return read_number(top, "max_position_embeddings", 2048);
}

// Llama 3 slows the pairs that turn little within its original context, and blends in between.
static double scale_as_llama3(Section top, Section rope, double frequency) {
    const char *key = "original_max_position_embeddings";
    double context = read_number(top, key, read_number(rope, key, read_positions(top)));
    double turns = context * frequency / TWO_PI;
    double low = read_number(rope, "low_freq_factor", REQUIRED);
    double high = read_number(rope, "high_freq_factor", REQUIRED);
    double kept = fmin(fmax((turns - low) / (high - low), 0), 1);
    return frequency * (kept + (1 - kept) / read_number(rope, "factor", REQUIRED));
}

static void read_frequencies(Section top, Config *config) {
    bool old_form = json_object_size(member(top, "rope_scaling")) > 0;
    Section rope = {top.path, member(top, old_form ? "rope_scaling" : "rope_parameters")};
    if (read_number(rope, "partial_rotary_factor", read_number(top, "partial_rotary_factor", 1)) != 1)
        fail("%s: a partial_rotary_factor is not supported", top.path);
    double theta = read_number(rope, "rope_theta", read_number(top, "rope_theta", 10000));
    const char *type = read_text(rope, "rope_type", read_text(rope, "type", "default"));
    for (int pair = 0; pair < config->head_size / 2; pair++) {
        double frequency = pow(theta, -2.0 * pair / (double)config->head_size);
        if (!strcmp(type, "llama3"))
            frequency = scale_as_llama3(top, rope, frequency);
        else if (!strcmp(type, "linear"))
            frequency /= read_number(rope, "factor", REQUIRED);
        else if (strcmp(type, "default") != 0)
            fail("%s: RoPE of type \"%s\" is not supported", top.path, type);
        config->frequencies[pair] = (float)frequency;
    }
}

static void read_stop_tokens(Section top, Config *config) {
    json_t *given = member(top, "eos_token_id");
    size_t count = json_is_array(given) ? json_array_size(given) : given != NULL;
    for (size_t i = 0; i < count; i++) {
        json_t *token = json_is_array(given) ? json_array_get(given, i) : given;
        if (!json_is_integer(token) || i == MAX_STOP_TOKENS)
            fail("%s: eos_token_id must be an integer, or a list of at most %d", top.path, MAX_STOP_TOKENS);
        config->stop_tokens[config->stop_token_count++] = json_integer_value(token);
    }
}

// Where generation_config.json exists, only its stop tokens count, even if it has none.
static void read_generation(const char *folder, Section top, Config *config) {
    char path[PATH_SIZE];
    join_path(path, folder, GENERATION_FILE);
    json_t *generation = has_file(folder, GENERATION_FILE) ? read_json(path) : NULL;
    read_stop_tokens(generation ? (Section){path, generation} : top, config);
    json_decref(generation);
}

static void read_weights_file(Section top, Config *config) {
    const char *name = read_text(top, "transformers_weights", "");
    if (strchr(name, '/') || strlen(name) >= sizeof config->weights_file)
        fail("%s: transformers_weights must name a file in the model's folder", top.path);
    snprintf(config->weights_file, sizeof config->weights_file, "%s", name);
}

static void read_heads(Section top, Config *config) {
    config->heads = read_count(top, "num_attention_heads", REQUIRED);
    config->kv_heads = read_count(top, "num_key_value_heads", config->heads);
    config->head_size = read_count(top, "head_dim", config->width / config->heads);
    if (config->heads % config->kv_heads != 0)
        fail("%s: num_key_value_heads must divide num_attention_heads", top.path);
    if (config->head_size % 2 != 0 || config->head_size > MAX_HEAD_SIZE)
        fail("%s: head_dim must be even and at most %d", top.path, MAX_HEAD_SIZE);
}

Config config_read(const char *folder) {
    char path[PATH_SIZE];
    join_path(path, folder, "config.json");
    Section top = {path, read_json(path)};
    require_text(top, "model_type", "llama");
    require_text(top, "hidden_act", "silu");
    if (read_flag(top, "attention_bias") || read_flag(top, "mlp_bias"))
        fail("%s: projections with a bias are not supported", path);

    Config config = {0};
    config.layers = read_count(top, "num_hidden_layers", REQUIRED);
    config.width = read_count(top, "hidden_size", REQUIRED);
    config.mlp_width = read_count(top, "intermediate_size", REQUIRED);
    config.vocabulary = read_count(top, "vocab_size", REQUIRED);
    config.max_positions = (int64_t)fmin(read_positions(top), MAX_COUNT);
    config.norm_epsilon = read_number(top, "rms_norm_eps", 1e-6);
    config.tied_embeddings = read_flag(top, "tie_word_embeddings");
    read_heads(top, &config);
    read_frequencies(top, &config);
    read_generation(folder, top, &config);
    read_weights_file(top, &config);
    json_decref(top.object);
    return config;
}
