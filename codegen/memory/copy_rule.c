#include "codegen/memory/copy_rule.h"

#include "codegen/model/hardware.h"

CopyAnswer choose_copy(CopyQuestion question) {
    if (!question.has_unit_stride && question.is_worth_single_elements)
        return (CopyAnswer){COPY_LDGSTS, "with no unit stride, cp.async.ca takes an element at a time"};
    if (!question.has_unit_stride)
        return (CopyAnswer){COPY_LDG_STS, "with no unit stride, only ordinary loads can copy it"};
    if (question.alignment < 4)
        return (CopyAnswer){COPY_LDG_STS, "aligned to under 4 bytes, only ordinary loads can copy it"};
    if (question.hint == HINT_DIRECT)
        return (CopyAnswer){COPY_LDG_STS, "the hint `direct` comes closest as ordinary loads"};
    if (question.alignment < 16)
        return (CopyAnswer){COPY_LDGSTS, "aligned to under 16 bytes, it takes cp.async.ca"};
    if (question.hint == HINT_LDGSTS)
        return (CopyAnswer){COPY_LDGSTS, "the hint names cp.async"};
    if (question.hint != HINT_TMA && question.bytes < 1 * KIB)
        return (CopyAnswer){COPY_LDGSTS, "under 1 KiB, cp.async.cg costs less than TMA"};
    if (question.tma_obstacle)
        return (CopyAnswer){COPY_LDGSTS, question.tma_obstacle};
    if (question.hint == HINT_TMA)
        return (CopyAnswer){COPY_TMA, "the hint names TMA"};
    if (question.bytes > 2 * KIB)
        return (CopyAnswer){COPY_TMA, "over 2 KiB and aligned to 16 bytes, it takes TMA"};
    if (question.loop_waits_on_tma)
        return (CopyAnswer){COPY_TMA,
                            "at 1 to 2 KiB it takes TMA, since its loop already waits on a TMA barrier"};
    return (CopyAnswer){COPY_LDGSTS,
                        "at 1 to 2 KiB it takes cp.async.cg, since no TMA barrier is there to share"};
}

const char *copy_path_name(CopyPath path) {
    static const char *const NAMES[] = {"direct", "ldg_sts", "ldgsts", "tma"};
    return NAMES[path];
}
