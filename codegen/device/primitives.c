// Finds the device primitives that a kernel mentions, and prints them in dependency order.
#include "codegen/device/primitives.h"

#include <string.h>

#include "codegen/device/mma_primitives.h"
#include "codegen/device/reserved_names.h"

typedef struct PrimitiveName {
    const char *name;
    int text; // in `primitive_texts`
} PrimitiveName;

#include "codegen/device/primitives.inc"

typedef struct Word {
    const char *start;
    size_t length;
} Word;

typedef struct Mentions {
    bool listed[COUNT_OF(primitive_texts)];
    VEC(const char *) mmas;
} Mentions;

typedef struct PrimitivePrinter {
    Text *out;
    bool printed[COUNT_OF(primitive_texts)];
} PrimitivePrinter;

static const char *skip_past(const char *at, const char *end_mark) {
    const char *end = strstr(at, end_mark);
    return end ? end + strlen(end_mark) : at + strlen(at);
}

static const char *skip_quoted(const char *at) {
    char quote = *at++;
    for (; *at && *at != quote; at++)
        if (*at == '\\' && at[1])
            at++;
    return *at ? at + 1 : at;
}

// The first word outside comments and strings; it is empty at the end of the code.
static Word next_word(const char *at) {
    while (*at && !is_word_character(*at)) {
        if (at[0] == '/' && at[1] == '/')
            at = skip_past(at + 2, "\n");
        else if (at[0] == '/' && at[1] == '*')
            at = skip_past(at + 2, "*/");
        else if (*at == '"' || *at == '\'')
            at = skip_quoted(at);
        else
            at++;
    }
    Word word = {at, 0};
    while (is_word_character(at[word.length]))
        word.length++;
    return word;
}

// As strcmp, but inline: most comparisons end at the first letter.
static int compare(const char *name, Word word) {
    for (size_t i = 0; i < word.length; i++)
        if (name[i] != word.start[i])
            return name[i] - word.start[i];
    return name[word.length];
}

// The first entry of `primitive_names` that does not sort before the word.
static int first_entry(Word word) {
    int low = 0, high = COUNT_OF(primitive_names);
    while (low < high) {
        int middle = (low + high) / 2;
        if (compare(primitive_names[middle].name, word) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool entry_matches(int entry, Word word) {
    return entry < COUNT_OF(primitive_names) && compare(primitive_names[entry].name, word) == 0;
}

static void mention_mma(Arena *arena, Mentions *mentions, Word word) {
    for (int i = 0; i < mentions->mmas.count; i++)
        if (compare(mentions->mmas.items[i], word) == 0)
            return;
    VEC_PUSH(arena, &mentions->mmas, arena_copy_string(arena, word.start, word.length));
}

static Mentions find_mentions(Arena *arena, const char *code) {
    Mentions mentions = {0};
    for (Word word = next_word(code); word.length; word = next_word(word.start + word.length)) {
        for (int entry = first_entry(word); entry_matches(entry, word); entry++)
            mentions.listed[primitive_names[entry].text] = true;
        if (is_mma_primitive(word.start, word.length))
            mention_mma(arena, &mentions, word);
    }
    return mentions;
}

static void print_listed(PrimitivePrinter *printer, const Mentions *mentions);

static void print_after_dependencies(PrimitivePrinter *printer, const char *text) {
    Mentions mentions = find_mentions(printer->out->arena, text);
    print_listed(printer, &mentions);
    text_append(printer->out, text);
    text_append(printer->out, "\n");
}

static void print_listed(PrimitivePrinter *printer, const Mentions *mentions) {
    for (int i = 0; i < COUNT_OF(primitive_texts); i++) {
        if (mentions->listed[i] && !printer->printed[i]) {
            printer->printed[i] = true;
            print_after_dependencies(printer, primitive_texts[i]);
        }
    }
}

void print_primitives_used(Text *out, const char *code) {
    PrimitivePrinter printer = {.out = out};
    Mentions mentions = find_mentions(out->arena, code);
    print_listed(&printer, &mentions);
    for (int i = 0; i < mentions.mmas.count; i++) {
        Text definition = {.arena = out->arena};
        print_mma_primitive(&definition, mentions.mmas.items[i]);
        print_after_dependencies(&printer, text_string(&definition));
    }
}

bool is_reserved_name(const char *name) {
    Word word = {name, strlen(name)};
    return entry_matches(first_entry(word), word) || is_mma_primitive(name, word.length) ||
           is_reserved_by_cuda(name);
}
