// Reads safetensors: the length of a JSON header in 8 bytes, the header, and the data that it describes.
#include "examples/llama/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "examples/llama/support.h"

#define SINGLE_FILE "model.safetensors"
#define INDEX_SUFFIX ".index.json"

typedef struct File {
    char path[PATH_SIZE];
    char *bytes;
    size_t size, data_start;
    json_t *tensors; // those not yet taken, by name
} File;

struct Checkpoint {
    const char *folder;
    File *files;
    size_t file_count;
    char first_tensor[NAME_SIZE]; // that was taken, whose type is `dtype`
    tilec_dtype dtype;
};

// An entry of a header. Its strings and shape belong to the header.
typedef struct Tensor {
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
} Tensor;

static void map_file(File *file) {
    struct stat status;
    int descriptor = open(file->path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        fail("%s: %s", file->path, strerror(errno));
    file->size = (size_t)status.st_size;
    if (file->size < sizeof(uint64_t))
        fail("%s: the file is truncated: it has no header", file->path);
    file->bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file->bytes == MAP_FAILED)
        fail("%s: %s", file->path, strerror(errno));
    close(descriptor);
}

static void read_header(File *file) {
    uint64_t length; // little-endian, as is every machine with CUDA
    memcpy(&length, file->bytes, sizeof length);
    if (length > file->size - sizeof length)
        fail("%s: the file is truncated or is not safetensors: its header would take %" PRIu64 " bytes",
             file->path, length);
    json_error_t error;
    file->tensors = json_loadb(file->bytes + sizeof length, length, JSON_REJECT_DUPLICATES, &error);
    if (!json_is_object(file->tensors))
        fail("%s: the header is malformed: %s", file->path, file->tensors ? "it is a list" : error.text);
    json_object_del(file->tensors, "__metadata__");
    file->data_start = sizeof length + length;
}

static void add_file(Checkpoint *checkpoint, const char *name) {
    File file = {0};
    join_path(file.path, checkpoint->folder, name);
    for (size_t i = 0; i < checkpoint->file_count; i++)
        if (!strcmp(checkpoint->files[i].path, file.path))
            return;
    map_file(&file);
    read_header(&file);
    checkpoint->files = reallocate(checkpoint->files, checkpoint->file_count + 1, sizeof file);
    checkpoint->files[checkpoint->file_count++] = file;
}

static void add_indexed_files(Checkpoint *checkpoint, const char *name) {
    char index_path[PATH_SIZE];
    join_path(index_path, checkpoint->folder, name);
    json_t *index = read_json(index_path), *file_name;
    const char *tensor;
    json_object_foreach(json_object_get(index, "weight_map"), tensor, file_name) {
        if (!json_is_string(file_name))
            fail("%s: weight_map names no file for %s", index_path, tensor);
        add_file(checkpoint, json_string_value(file_name));
    }
    json_decref(index);
}

static File *file_with(const Checkpoint *checkpoint, const char *name) {
    for (size_t i = 0; i < checkpoint->file_count; i++)
        if (json_object_get(checkpoint->files[i].tensors, name))
            return &checkpoint->files[i];
    return NULL;
}

bool checkpoint_has(const Checkpoint *checkpoint, const char *name) {
    return file_with(checkpoint, name) != NULL;
}

static File *find_file(const Checkpoint *checkpoint, const char *name) {
    File *file = file_with(checkpoint, name);
    if (!file)
        fail("%s: the checkpoint has no tensor %s, which config.json calls for", checkpoint->folder, name);
    return file;
}

static Tensor read_tensor(const File *file, const char *name) {
    Tensor tensor;
    if (json_unpack(json_object_get(file->tensors, name), "{s:s, s:o, s:[II!]}", "dtype", &tensor.dtype,
                    "shape", &tensor.shape, "data_offsets", &tensor.begin, &tensor.end) != 0 ||
        !json_is_array(tensor.shape) || tensor.begin < 0 || tensor.end < tensor.begin)
        fail("%s: the header's entry for %s is malformed", file->path, name);
    if ((uint64_t)tensor.end > file->size - file->data_start)
        fail("%s: the file is truncated: it has %zu bytes, and %s ends at %" PRIu64, file->path, file->size,
             name, (uint64_t)tensor.end + file->data_start);
    return tensor;
}

static tilec_dtype read_dtype(const File *file, const char *name) {
    const char *dtype = read_tensor(file, name).dtype;
    if (!strcmp(dtype, "BF16"))
        return TILEC_BF16;
    if (!strcmp(dtype, "F16"))
        return TILEC_F16;
    if (!strcmp(dtype, "F32"))
        return TILEC_F32;
    fail("%s: %s is %s, and only BF16, F16 and F32 are supported", file->path, name, dtype);
}

// Saving a model whole over its shards leaves their index behind, so the single file comes first.
static const char *usual_file(const char *folder) {
    bool sharded = !has_file(folder, SINGLE_FILE) && has_file(folder, SINGLE_FILE INDEX_SUFFIX);
    return sharded ? SINGLE_FILE INDEX_SUFFIX : SINGLE_FILE;
}

Checkpoint *checkpoint_open(const char *folder, const char *name) {
    Checkpoint *checkpoint = allocate(1, sizeof *checkpoint);
    checkpoint->folder = folder;
    name = *name ? name : usual_file(folder);
    if (strstr(name, INDEX_SUFFIX))
        add_indexed_files(checkpoint, name);
    else
        add_file(checkpoint, name);
    return checkpoint;
}

tilec_dtype checkpoint_dtype(const Checkpoint *checkpoint) {
    return checkpoint->dtype;
}

const void *checkpoint_take(Checkpoint *checkpoint, const char *name, int64_t rows, int64_t columns) {
    File *file = find_file(checkpoint, name);
    Tensor tensor = read_tensor(file, name);
    json_t *shape = rows ? json_pack("[II]", (json_int_t)rows, (json_int_t)columns)
                         : json_pack("[I]", (json_int_t)columns);
    char found[256] = "", wanted[256] = "";
    json_dumpb(tensor.shape, found, sizeof found - 1, 0);
    json_dumpb(shape, wanted, sizeof wanted - 1, 0);
    json_decref(shape);
    if (strcmp(found, wanted) != 0)
        fail("%s: %s has shape %s, but config.json calls for %s", file->path, name, found, wanted);
    if (!checkpoint->first_tensor[0]) {
        snprintf(checkpoint->first_tensor, sizeof checkpoint->first_tensor, "%s", name);
        checkpoint->dtype = read_dtype(file, name);
    }
    if (read_dtype(file, name) != checkpoint->dtype)
        fail("%s: %s is %s, unlike %s", file->path, name, tensor.dtype, checkpoint->first_tensor);
    if (tensor.end - tensor.begin !=
        (rows ? rows : 1) * columns * (int64_t)tilec_dtype_size(checkpoint->dtype))
        fail("%s: the size of %s does not suit its shape", file->path, name);
    json_object_del(file->tensors, name);
    return file->bytes + file->data_start + tensor.begin;
}

void checkpoint_close(Checkpoint *checkpoint) {
    for (size_t i = 0; i < checkpoint->file_count; i++) {
        File *file = &checkpoint->files[i];
        const char *name;
        json_t *entry;
        json_object_foreach(file->tensors, name, entry) {
            // Old checkpoints hold the frequencies of RoPE, which follow from the configuration.
            if (!strstr(name, "rotary_emb.inv_freq"))
                fail("%s: config.json has no place for %s", file->path, name);
        }
        json_decref(file->tensors);
        munmap(file->bytes, file->size);
    }
    free(checkpoint->files);
    free(checkpoint);
}
