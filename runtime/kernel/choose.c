#include "runtime/kernel/choose.h"

#include <stdlib.h>

#include "runtime/kernel/rank.h"
#include "runtime/kernel/variant.h"

enum {
    MEMO_BITS = 9,
    MAX_REFUSALS = 3, // a combination that fitted when it was planned is seldom refused
};

// A pick for recent arguments, in one word so that threads need no lock. It is empty while `parts` is 0.
typedef struct Memo {
    uint64_t check : 25, combination : 13, parts : 8, blocks : 13, width_steps : 4, side : 1;
} Memo;
_Static_assert(MAX_SPLIT_BLOCKS < 1 << 13 && WIDEST_TRIMMED_TILE / WIDTH_STEP <= 1 << 4,
               "a memo holds any split");

typedef struct Picks {
    _Atomic Memo memos[1 << MEMO_BITS];
    _Atomic(Configuration *) chosen[]; // by combination; each is made when it is first picked
} Picks;

void picks_free(Picks *picks, int combination_count) {
    for (int i = 0; picks && i < combination_count; i++)
        configuration_free(picks->chosen[i]);
    free(picks);
}

static tilec_status find_picks(Instance *instance, Picks **picks) {
    if ((*picks = instance->picks))
        return TILEC_OK;
    Picks *fresh = calloc(1, sizeof *fresh + (size_t)instance->combination_count * sizeof *fresh->chosen);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    if (!atomic_compare_exchange_strong(&instance->picks, picks, fresh))
        free(fresh);
    *picks = instance->picks;
    return TILEC_OK;
}

static tilec_status bind_combination(Call *call, Instance *base, int combination) {
    if (base->combination_count == 1)
        return TILEC_OK;
    _Atomic(Configuration *) *chosen = &atomic_load(&base->picks)->chosen[combination];
    if (!*chosen) {
        Configuration *fresh, *none = NULL;
        TRY(configuration_choose(base->configuration, combination, &fresh));
        if (!atomic_compare_exchange_strong(chosen, &none, fresh))
            configuration_free(fresh);
    }
    return call_bind(call, *chosen);
}

// A grid that is unknown is not split unless a hint says so, and a split that is refused is done without.
static tilec_status try_pick(Call *call, Instance *base, int combination, Split split, Acquire *acquire,
                             void *data) {
    TRY(bind_combination(call, base, combination));
    bool is_hinted = instance_hints(call->instance).split > 1;
    bool divides = split.parts > 1 || (split.width && call->instance->trimmable[split.side].tile);
    call_set_split(call, divides && (!call->is_vague || is_hinted) ? split : NO_SPLIT);
    if (!acquire)
        return TILEC_OK;
    tilec_status status = acquire(call, data);
    if (status != TILEC_ERROR_PROGRAM || !divides || is_hinted)
        return status;
    call_set_split(call, NO_SPLIT);
    return acquire(call, data);
}

static uint64_t hash_arguments(const Call *call) {
    uint64_t words[MAX_CLASS_WORDS];
    uint64_t hash = (uint64_t)call->target->sm_count << 2 | (uint64_t)call->is_portable << 1 | call->is_vague;
    for (size_t i = 0, count = class_words(call, words); i < count; i++)
        hash = mix_word(hash, words[i]);
    // No estimate reads a float, so one that changes with each launch costs nothing.
    for (int i = 0; i < call->instance->named_count; i++)
        if (call->instance->sources[i].steers ||
            dtype_is(call->instance->kernel->parameters.items[i].value->type.dtype, KIND_INTEGER | KIND_BOOL))
            hash = mix_word(hash, call->parameters[i]);
    return mix_word(hash, hash >> 32);
}

static bool is_refusal(tilec_status status) {
    return status == TILEC_ERROR_PROGRAM || status == TILEC_ERROR_ARGUMENT;
}

// The generator words the reason, for the first combination that meets `requires`.
static tilec_status explain_refusal(Call *call, const Instance *base, Acquire *acquire, void *data) {
    TRY(call_bind(call, base->configuration));
    tilec_status status = acquire ? acquire(call, data) : TILEC_OK;
    if (status == TILEC_ERROR_PROGRAM && base->combination_count > 1)
        set_error_message("%s\nnote: no other combination of the choices fits either", tilec_error_message());
    return status;
}

tilec_status choose_and_acquire(Call *call, Acquire *acquire, void *data) {
    Instance *base = call->instance;
    if (!has_picks(base))
        return acquire ? acquire(call, data) : TILEC_OK;
    Picks *picks;
    TRY(find_picks(base, &picks));
    uint64_t hash = hash_arguments(call);
    _Atomic Memo *slot = &picks->memos[hash >> (64 - MEMO_BITS)];
    Memo memo = atomic_load_explicit(slot, memory_order_relaxed),
         fresh = {.check = hash >> 24 & ((1 << 25) - 1)};
    if (memo.parts && memo.check == fresh.check) {
        tilec_status status = try_pick(
            call, base, memo.combination,
            (Split){memo.parts, memo.blocks, memo.width_steps * WIDTH_STEP, memo.side}, acquire, data);
        if (!is_refusal(status))
            return status;
        TRY(call_bind(call, base->configuration));
    }
    Ranked fastest[MAX_REFUSALS + 1];
    int count;
    TRY(rank_fastest(call, false, fastest, COUNT_OF(fastest), &count));
    for (const Ranked *pick = fastest; pick < fastest + count; pick++) {
        tilec_status status = try_pick(call, base, pick->combination, pick->estimate.split, acquire, data);
        if (is_refusal(status))
            continue;
        fresh.combination = (unsigned)pick->combination;
        fresh.parts = (unsigned)call->split.parts;
        fresh.blocks = (unsigned)call->split.blocks;
        fresh.width_steps = (unsigned)call->split.width / WIDTH_STEP;
        fresh.side = call->split.side;
        if (acquire)
            atomic_store_explicit(slot, fresh, memory_order_relaxed);
        return status;
    }
    return explain_refusal(call, base, acquire, data);
}

tilec_status choose_for_call(Call *call, const Configuration *configuration) {
    TRY(call_bind(call, configuration));
    return choose_and_acquire(call, NULL, NULL);
}
