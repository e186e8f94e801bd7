// Turns the CUDA C that tilec prints into C++ for the host. Primitives that touch memory or other threads
// give way to host versions, and in the rest each `asm` statement becomes a call.
#include "tests/sim/driver/translate.h"

#include <algorithm>
#include <cstring>

#define EMBED(name, path)                                                                                    \
    asm(".pushsection .rodata\n" #name ": .incbin \"tests/sim/kernel/" path "\"\n.byte 0\n.popsection");     \
    extern "C" __attribute__((visibility("hidden"))) const char name[]

EMBED(calls_text, "calls.h");
EMBED(built_ins_text, "built_ins.h");
EMBED(instructions_text, "instructions.h");
EMBED(primitives_sm80_text, "primitives_sm80.h");
EMBED(primitives_sm90_text, "primitives_sm90.h");

namespace sim {

using std::string;

constexpr size_t NOWHERE = string::npos;

// Each piece keeps the separator that ends it.
static std::vector<string> split_after(const string &text, const string &separator) {
    std::vector<string> pieces;
    for (size_t begin = 0, end; begin < text.size(); begin = end) {
        end = std::min(text.find(separator, begin), text.size()) + separator.size();
        pieces.push_back(text.substr(begin, end - begin));
    }
    return pieces;
}

static int count_lines(const string &text) {
    return std::count(text.begin(), text.end(), '\n');
}

static bool is_word_character(char c) {
    return isalnum(u8(c)) || c == '_';
}

static string word_before(const string &text, size_t end) {
    size_t begin = end;
    while (begin > 0 && is_word_character(text[begin - 1]))
        begin--;
    return text.substr(begin, end - begin);
}

// The bracket that closes the one at `open`.
static size_t closing_bracket(const string &text, size_t open) {
    int depth = 0;
    for (size_t i = open; i < text.size(); i++) {
        depth += (text[i] == '(') - (text[i] == ')');
        if (depth == 0)
            return i;
    }
    return text.size() - 1;
}

static string without_comment(const string &paragraph) {
    size_t begin = 0;
    while (paragraph.compare(begin, 2, "//") == 0)
        begin = std::min(paragraph.find('\n', begin), paragraph.size() - 1) + 1;
    return paragraph.substr(begin);
}

static string function_name(const string &paragraph) {
    string code = without_comment(paragraph);
    size_t open = code.find('(');
    return open == NOWHERE ? "" : word_before(code, open);
}

static string host_tensor_copy(const string &name) {
    char verb[16];
    int rank;
    if (sscanf(name.c_str(), "tma_%15[a-z]_%dd", verb, &rank) != 2)
        return "";
    string parameters, box = format("{map, %d, {", rank);
    for (int axis = 0; axis < rank; axis++) {
        parameters += format(", int c%d", axis);
        box += format("c%d, ", axis);
    }
    box += "}}";
    string head = "inline void " + name;
    if (strcmp(verb, "store") == 0 || strcmp(verb, "add") == 0)
        return head + "(const TensorMap *map, u32 from" + parameters + ") { sim::tma_store(__SITE, " + box +
               ", from, " + (verb[0] == 'a' ? "true" : "false") + "); }";
    bool is_multicast = strcmp(verb, "multicast") == 0;
    return head + "(u32 to, const TensorMap *map, u32 barrier" + (is_multicast ? ", u16 blocks" : "") +
           parameters + ") { sim::tma_load(__SITE, to, " + box + ", barrier, " +
           (is_multicast ? "blocks" : "1u << sim::cluster_rank()") + "); }";
}

// Each name ends in the sums' type, then the operands' one or two types, then for wgmma its form.
static string host_wgmma(const string &name) {
    int n;
    char sum[8], a[8], b[8], form[4];
    bool subtracts = name.rfind("wgmma_sub_", 0) == 0;
    string adding = subtracts ? "wgmma_" + name.substr(strlen("wgmma_sub_")) : name;
    int fields = sscanf(adding.c_str(), "wgmma_m64n%dk%*d_%7[^_]_%7[^_]_%7[^_]_%3s", &n, sum, a, b, form);
    if (fields < 4)
        return "";
    bool from_registers = name[name.size() - 2] == 'r';
    return format("template <%sbool TRANSPOSE_B> void %s(%s *regs, %s a, u64 b, bool accumulate) {\n"
                  "    sim::wgmma(__SITE, {sim::Element::%s, sim::Element::%s, %d, %s, TRANSPOSE_B, "
                  "accumulate, regs, %s, b, %s});\n}",
                  from_registers ? "" : "bool TRANSPOSE_A, ", name.c_str(), sum,
                  from_registers ? "const u32 *" : "u64", a, fields == 5 ? b : a, n,
                  from_registers ? "false" : "TRANSPOSE_A", from_registers ? "a, 0" : "nullptr, a",
                  subtracts ? "true" : "false");
}

static string host_mma(const string &name) {
    char sum[8], a[8], other[8];
    int fields = sscanf(name.c_str(), "mma_m16n8k%*d_%7[^_]_%7[^_]_%7s", sum, a, other);
    if (fields < 2)
        return "";
    const char *b = fields == 3 ? other : a;
    string call = strcmp(a, "f64") == 0 ? "mma_f64(__SITE"
                                        : format("mma(__SITE, sim::Element::%s, sim::Element::%s", a, b);
    return format("static_assert(__CUDA_ARCH__ >= %d);\n"
                  "inline void %s(%s *regs, const %s *a, const %s *b) { sim::%s, regs, a, b); }",
                  strncmp(a, "f8", 2) == 0 ? 890 : 800, name.c_str(), sum, a, b, call.c_str());
}

static string find_paragraph(const char *file, const string &name) {
    for (const string &paragraph : split_after(file, "\n\n"))
        if (function_name(paragraph) == name)
            return paragraph;
    return "";
}

// Empty for a paragraph that runs as it is.
static string host_version(const string &paragraph) {
    if (without_comment(paragraph).rfind("extern __shared__", 0) == 0)
        return "// The machine holds shared memory.";
    string name = function_name(paragraph);
    if (name.empty() || paragraph.find("__forceinline__") == NOWHERE)
        return "";
    string hopper = find_paragraph(primitives_sm90_text, name) + host_tensor_copy(name) + host_wgmma(name);
    if (!hopper.empty())
        return "static_assert(__CUDA_ARCH__ >= 900, \"" + name + " needs sm_90\");\n" + hopper;
    return find_paragraph(primitives_sm80_text, name) + host_mma(name);
}

// Takes the inside of an asm statement: string literals, then operands such as `"r"(x)` after colons.
static string call_of_asm(const string &statement) {
    string instruction;
    std::vector<string> operands;
    bool in_operands = false;
    for (size_t i = 0; i < statement.size(); i++) {
        size_t end = statement[i] == '"'   ? std::min(statement.find('"', i + 1), statement.size())
                     : statement[i] == '(' ? closing_bracket(statement, i)
                                           : i;
        in_operands |= statement[i] == ':';
        if (statement[i] == '"' && !in_operands)
            instruction += statement.substr(i + 1, end - i - 1);
        if (statement[i] == '(')
            operands.push_back(statement.substr(i, end - i + 1));
        i = end;
    }
    string line_ends(count_lines(statement), '\n');
    if (instruction.empty())
        return "(void)0" + line_ends;
    size_t opcode_end = std::min(instruction.find_first_of(" ;"), instruction.size());
    string call = "::sim::ptx::";
    for (char c : instruction.substr(0, opcode_end))
        call += is_word_character(c) ? c : '_';
    call += "(";
    for (const char *at = &instruction[opcode_end]; *at; at++) {
        char *end;
        size_t number = *at == '%' ? strtoul(at + 1, &end, 10) : operands.size();
        if (number < operands.size()) {
            call += operands[number];
            at = end - 1;
        } else if (!strchr("[]{};", *at)) {
            call += *at;
        }
    }
    std::replace(call.begin(), call.end(), '\n', ' ');
    return call + ")" + line_ends;
}

// Statements start their lines, so what merely looks like one, in a string or a comment, stays as it is.
static size_t find_statement(const string &text, const char *start, size_t from) {
    for (size_t at = text.find(start, from); at != NOWHERE; at = text.find(start, at + 1)) {
        size_t previous = at ? text.find_last_not_of(' ', at - 1) : NOWHERE;
        if (previous == NOWHERE || text[previous] == '\n')
            return at;
    }
    return NOWHERE;
}

static string with_calls_for_asm(string text) {
    for (const char *start : {"asm(", "asm volatile("}) {
        for (size_t at = 0; (at = find_statement(text, start, at)) != NOWHERE;) {
            size_t open = at + strlen(start) - 1, close = closing_bracket(text, open);
            text.replace(at, close + 1 - at, call_of_asm(text.substr(open + 1, close - open - 1)));
        }
    }
    return text;
}

// Reports are about the CUDA C, so directives that point to the .tile file must go.
static string without_line_directives(string text) {
    for (size_t at = 0; (at = find_statement(text, "#line ", at)) != NOWHERE;)
        text.erase(at, text.find('\n', at) - at);
    return text;
}

static std::vector<Kernel> find_kernels(const string &cuda) {
    std::vector<Kernel> kernels;
    for (size_t at = 0; (at = find_statement(cuda, "extern \"C\" __global__", at)) != NOWHERE;) {
        Kernel kernel;
        while (kernel.name.empty() && (at = cuda.find('(', at + 1)) != NOWHERE) {
            string word = word_before(cuda, at);
            if (word == "__launch_bounds__")
                sscanf(&cuda[at], "(%d, %d", &kernel.max_threads, &kernel.min_blocks);
            else if (word == "__cluster_dims__")
                sscanf(&cuda[at], "(%d", &kernel.cluster);
            else
                kernel.name = word;
        }
        kernels.push_back(kernel);
    }
    return kernels;
}

string entry_symbol(const string &kernel_name) {
    return "__entry_of_" + kernel_name;
}

Translation translate(const string &cuda, int arch) {
    string text =
        format("#define __CUDA_ARCH__ %d\n", arch * 10) + calls_text + built_ins_text + instructions_text;
    int line = 1;
    for (const string &paragraph : split_after(without_line_directives(cuda), "\n\n")) {
        string host = host_version(paragraph);
        if (host.empty())
            text += format("#line %d \"kernel.cu\"\n", line) + with_calls_for_asm(paragraph) + "\n";
        else
            text += "#line 1 \"host version\"\n" + host + "\n";
        line += count_lines(paragraph);
    }
    std::vector<Kernel> kernels = find_kernels(cuda);
    text += "#line 1 \"entry points\"\n";
    for (const Kernel &kernel : kernels)
        text += "const sim::Entry *" + entry_symbol(kernel.name) + " = &sim::EntryOf<" + kernel.name +
                ">::entry;\n";
    return {text, kernels};
}

} // namespace sim
