#include "ir/check/module.h"

#include "ir/check/signature/attributes.h"
#include "ir/check/signature/choices.h"
#include "ir/check/signature/symbols.h"
#include "ir/check/walk/names.h"

const Signature *find_kernel(const Module *module, const char *name) {
    return name_table_get(&module->kernels_by_name, name);
}

const Symbol *find_symbol(const Signature *signature, const char *name) {
    return name_table_get(&signature->symbols_by_name, name);
}

static int file_index(const Module *module, SourcePos pos) {
    int index = module->files.count - 1;
    while (index && module->files.items[index]->source != pos.source)
        index--;
    return index;
}

bool is_visible(const Module *module, SourcePos use, SourcePos declaration) {
    return use.source == declaration.source ||
           module->files.items[file_index(module, use)]->sees[file_index(module, declaration)];
}

static void add_helper_name(Compilation *compilation, Module *module, const HelperSyntax *helper) {
    const HelperSyntax *earlier = name_table_get(&module->helpers_by_name, helper->name);
    if (earlier)
        report_redeclaration(compilation, helper->name, helper->pos, earlier->pos);
    else
        name_table_set(&compilation->arena, &module->helpers_by_name, helper->name, (void *)helper);
    VEC_PUSH(&compilation->arena, &module->helpers, helper);
    NameTable parameters = {0};
    for (int i = 0; i < helper->parameters.count; i++) {
        const Declaration *parameter = helper->parameters.items[i],
                          *twin = name_table_get(&parameters, parameter->name);
        if (twin)
            report_redeclaration(compilation, parameter->name, parameter->pos, twin->pos);
        name_table_set(&compilation->arena, &parameters, parameter->name, (void *)parameter);
    }
}

static void add_constant_name(Compilation *compilation, Module *module, const Declaration *syntax) {
    const Resolution *earlier = name_table_get(&module->constants_by_name, syntax->name);
    if (earlier) {
        report_redeclaration(compilation, syntax->name, syntax->pos, earlier->syntax->pos);
        return;
    }
    Resolution *constant = ARENA_NEW(&compilation->arena, Resolution);
    constant->syntax = syntax;
    name_table_set(&compilation->arena, &module->constants_by_name, syntax->name, constant);
}

static void add_kernel(Builder *builder, Module *module, const KernelSyntax *syntax) {
    Signature *signature = declare_signature(builder->compilation, module, syntax);
    read_attributes(builder, signature);
    read_choices(builder, signature);
    const Signature *earlier = find_kernel(module, syntax->name);
    if (earlier)
        report_redeclaration(builder->compilation, syntax->name, syntax->pos, earlier->pos);
    name_table_set(builder->arena, &module->kernels_by_name, syntax->name, signature);
    VEC_PUSH(builder->arena, &module->kernels, signature);
}

// All of the files' constants are worked out here, so that later readers change nothing.
const Module *load_module(Compilation *compilation) {
    Module *module = ARENA_NEW(&compilation->arena, Module);
    module->source = compilation->source;
    module->files = parse_files(compilation);
    DeclarationList constants = {0};
    // Imported files first, so that a name that is declared twice is reported in the importer.
    for (int file = module->files.count - 1; file >= 0; file--) {
        const SyntaxTree *tree = module->files.items[file]->tree;
        for (int i = 0; i < tree->helpers.count; i++)
            add_helper_name(compilation, module, tree->helpers.items[i]);
        for (int i = 0; i < tree->constants.count; i++) {
            add_constant_name(compilation, module, tree->constants.items[i]);
            VEC_PUSH(&compilation->arena, &constants, tree->constants.items[i]);
        }
    }
    Builder *builder = new_builder(compilation, module);
    for (int i = 0; i < constants.count; i++) {
        point_at(builder, constants.items[i]->pos);
        read_file_constant(builder, name_table_get(&module->constants_by_name, constants.items[i]->name));
    }
    const SyntaxTree *tree = module->files.items[0]->tree;
    for (int i = 0; i < tree->kernels.count; i++)
        add_kernel(builder, module, tree->kernels.items[i]);
    if (compilation->error_count)
        compilation_abandon(compilation);
    return module;
}
