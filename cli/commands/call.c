// Turns NAME=VALUE... into the arguments of a launch.
#include "cli/commands/call.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arrays/host_array.h"
#include "cli/arrays/npy.h"
#include "cli/arrays/print.h"
#include "cli/arrays/random.h"
#include "cli/commands/kernel.h"
#include "cli/report.h"

const tilec_parameter *parameter_at(const Call *call, int position) {
    return tilec_kernel_parameter(call->kernel, position);
}

bool is_written(const Call *call, int position) {
    tilec_role role = parameter_at(call, position)->role;
    return (role == TILEC_ROLE_MUTABLE || role == TILEC_ROLE_OUTPUT) &&
           call->host[position].kind == TILEC_ARRAY;
}

int find_parameter(const Call *call, const char *name) {
    char names[256] = "";
    for (int position = 0; position < call->count; position++) {
        const char *candidate = parameter_at(call, position)->name;
        if (strcmp(candidate, name) == 0)
            return position;
        size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", position ? ", " : "", candidate);
    }
    complain(call->line->file, "%s has no parameter called %s; it has %s", tilec_kernel_name(call->kernel),
             name, *names ? names : "none");
    return -1;
}

static bool load_array(const char *path, tilec_value *array) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return complain(path, "cannot read this file: %s", strerror(errno));
    const char *problem = read_npy(file, array);
    fclose(file);
    array->origin = path;
    return !problem || complain(path, "%s", problem);
}

// A scalar may come from a file too, if that has no axes.
static bool load_scalar(const Call *call, Assignment argument, tilec_value *scalar) {
    const char *extension = strrchr(argument.value, '.');
    if (!extension || strcmp(extension, ".npy") != 0)
        return complain(call->line->file, "%s is a scalar, so it takes a number, true or false, not '%s'",
                        argument.name, argument.value);
    tilec_value array = {0};
    char type[TYPE_TEXT_SIZE];
    bool ok = load_array(argument.value, &array);
    if (ok && array.rank)
        ok = complain(argument.value, "%s is a scalar, but this file holds %s", argument.name,
                      type_text(&array, type));
    if (ok)
        *scalar = read_element(&array, 0);
    free(array.as.data);
    return ok;
}

static bool read_argument(Call *call, Assignment argument) {
    int position = find_parameter(call, argument.name);
    tilec_value literal;
    bool parsed = tilec_parse_value(argument.value, &literal) == TILEC_OK;
    if (position < 0) {
        if (parsed)
            remark(call->line->file, "a constant or an extent is set with -D %s=%s", argument.name,
                   argument.value);
        return false;
    }
    tilec_value *value = &call->host[position];
    if (value->kind != TILEC_NONE)
        return complain(call->line->file, "%s is given twice", argument.name);
    bool is_literal = parsed && literal.kind == TILEC_SCALAR;
    if (parameter_at(call, position)->role != TILEC_ROLE_SCALAR)
        return is_literal ? complain(call->line->file, "%s is an array, so it takes a .npy file, not %s",
                                     argument.name, argument.value)
                          : load_array(argument.value, value);
    if (!is_literal)
        return load_scalar(call, argument, value);
    *value = literal;
    return true;
}

static bool same_integer(tilec_value a, tilec_value b) {
    return a.as.u == b.as.u && (a.dtype == b.dtype || a.as.i >= 0);
}

static bool kept_integers(const tilec_value *array, const tilec_value *converted, const char *name) {
    char text[ELEMENT_TEXT_SIZE];
    for (int64_t i = 0, count = element_count(array); i < count; i++)
        if (!same_integer(read_element(array, i), read_element(converted, i)))
            return complain(array->origin, "%s is %s, which cannot hold this file's %s", name,
                            tilec_dtype_name(converted->dtype), element_text(array, i, text));
    return true;
}

static bool convert_argument(tilec_value *array, tilec_dtype dtype, const char *name) {
    const char *from = tilec_dtype_name(array->dtype), *to = tilec_dtype_name(dtype);
    if (is_float(array->dtype) && is_integer(dtype))
        return complain(array->origin, "%s is %s, but this file holds floats (%s)", name, to, from);
    tilec_value converted;
    if (!convert_array(array, dtype, name, &converted))
        return false;
    bool ok = !is_integer(dtype) || kept_integers(array, &converted, name);
    if (ok)
        remark(array->origin, "converted from %s to %s for %s", from, to, name);
    free(array->as.data);
    *array = converted;
    return ok;
}

static bool complete_array(Call *call, int position, const tilec_value *expected) {
    const tilec_parameter *parameter = parameter_at(call, position);
    tilec_value *array = &call->host[position];
    if (array->kind == TILEC_ARRAY)
        return array->dtype == expected->dtype || convert_argument(array, expected->dtype, parameter->name);
    *array = *expected;
    if (!allocate_array(array, parameter->name))
        return false;
    if (parameter->role != TILEC_ROLE_OUTPUT)
        fill_randomly(array, call->line->seed, position);
    return true;
}

static bool complete_arrays(Call *call) {
    tilec_value *expected = allocate((size_t)call->count, sizeof *expected);
    bool ok =
        expected && succeeded(tilec_infer(call->kernel, call->host, call->count, call->stream, expected),
                              call->line->file);
    for (int position = 0; ok && position < call->count; position++)
        if (expected[position].kind == TILEC_ARRAY)
            ok = complete_array(call, position, &expected[position]);
    free(expected);
    return ok;
}

bool open_call(Call *call, const CommandLine *line, tilec_module *module, tilec_stream stream) {
    *call = (Call){.line = line, .kernel = open_kernel(line, module), .stream = stream};
    if (!call->kernel)
        return false;
    while (parameter_at(call, call->count))
        call->count++;
    bool ok = (call->host = allocate((size_t)call->count, sizeof *call->host));
    for (int i = 0; ok && i < line->arguments.count; i++)
        ok = read_argument(call, line->arguments.items[i]);
    return ok && complete_arrays(call);
}

bool copy_to_device(Call *call) {
    tilec_stream stream = call->stream;
    bool ok = (call->device = allocate((size_t)call->count, sizeof *call->device));
    for (int position = 0; ok && position < call->count; position++) {
        const tilec_value *host = &call->host[position];
        tilec_value *device = &call->device[position];
        *device = *host;
        if (host->kind != TILEC_ARRAY)
            continue;
        device->as.data = NULL;
        ok =
            succeeded(tilec_alloc(stream, byte_count(host), &device->as.data), call->line->file) &&
            succeeded(tilec_copy(stream, device->as.data, host->as.data, byte_count(host)), call->line->file);
    }
    return ok && succeeded(tilec_synchronize(stream), call->line->file);
}

bool compile_call(const Call *call) {
    tilec_call future = {call->kernel, call->device ? call->device : call->host, call->count,
                         &call->line->options};
    return succeeded(tilec_prepare(&future, 1, call->stream), call->line->file) &&
           report_warnings(call->line, tilec_kernel_module(call->kernel));
}

void close_call(Call *call) {
    for (int position = 0; call->host && position < call->count; position++) {
        if (call->host[position].kind == TILEC_ARRAY)
            free(call->host[position].as.data);
        if (call->device && call->device[position].kind == TILEC_ARRAY)
            tilec_free(call->stream, call->device[position].as.data);
    }
    free(call->host);
    free(call->device);
    tilec_kernel_destroy(call->kernel);
}
