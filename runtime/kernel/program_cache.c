// An entry is a Program as it lies in memory, then its arguments, tensor maps, entry name and CUDA C. Only
// the build that wrote it can find it, so the layout needs no version.
#define _GNU_SOURCE // NOLINT: for dl_iterate_phdr
#include "runtime/kernel/program_cache.h"

#include <link.h>
#include <stdlib.h>

#include "runtime/base/cache.h"

static size_t padded(size_t bytes) {
    return (bytes + 3) & ~(size_t)3;
}

static bool hash_build_id(const char *notes, size_t size, Hash *key) {
    for (const char *end = notes + size; notes + sizeof(ElfW(Nhdr)) <= end;) {
        const ElfW(Nhdr) *note = (const void *)notes;
        const char *name = (const char *)(note + 1), *description = name + padded(note->n_namesz);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" && strcmp(name, "GNU") == 0) {
            *key = hash_bytes(*key, description, note->n_descsz);
            return true;
        }
        notes = description + padded(note->n_descsz);
    }
    return false;
}

// Stops at the library or program that holds this function, if that has a build id.
static int visit_object(struct dl_phdr_info *object, size_t size, void *key) {
    (void)size;
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    bool is_this = false;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++)
        is_this |= segment->p_type == PT_LOAD &&
                   (uintptr_t)visit_object - object->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    for (const ElfW(Phdr) *segment = first; is_this && segment < end; segment++)
        if (segment->p_type == PT_NOTE &&
            hash_build_id((const char *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz, key))
            return 1;
    return 0;
}

bool add_build_id(Hash *key) {
    return dl_iterate_phdr(visit_object, key);
}

bool recall_program(Hash key, Bytes *storage, Program *program) {
    if (!cache_read(key, storage))
        return false;
    memcpy(program, storage->data, sizeof *program);
    program->arguments.items = (void *)(storage->data + sizeof *program);
    program->tensor_maps.items = (void *)(program->arguments.items + program->arguments.count);
    program->entry = (const char *)(program->tensor_maps.items + program->tensor_maps.count);
    program->cuda = program->entry + strlen(program->entry) + 1;
    return true;
}

void remember_program(Hash key, const Program *program) {
    // An assertion's place is a chain of pointers.
    if (program->assertions.count > 0)
        return;
    Program numbers;
    copy_launch_numbers(&numbers, program);
    const Bytes pieces[] = {
        {(char *)&numbers, sizeof numbers},
        {(char *)program->arguments.items, (size_t)program->arguments.count * sizeof(Argument)},
        {(char *)program->tensor_maps.items, (size_t)program->tensor_maps.count * sizeof(TensorMapPlan)},
        {(char *)program->entry, strlen(program->entry) + 1},
        {(char *)program->cuda, strlen(program->cuda)},
    };
    cache_write(key, pieces, COUNT_OF(pieces));
}

void copy_launch_numbers(Program *to, const Program *from) {
    memset(to, 0, sizeof *to);
    to->threads = from->threads;
    to->shared_bytes = from->shared_bytes;
    to->cluster = from->cluster;
    to->pack = from->pack;
    to->fallback_blocks = from->fallback_blocks;
    to->partial_bytes = from->partial_bytes;
    to->grid_mode = from->grid_mode;
    memcpy(to->group, from->group, sizeof to->group);
    to->arguments.count = from->arguments.count;
    to->tensor_maps.count = from->tensor_maps.count;
}
