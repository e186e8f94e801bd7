# Turns the .cuh files into two C tables: the text of each primitive, and the names they declare, sorted.
# codegen/device/primitives.h has the conventions. Run it with LC_ALL=C, so that it sorts as strcmp does.

function declare(name,    i) {
    if (name == "" || (name, count) in declared)
        return
    declared[name, count] = 1
    for (i = ++entries; i > 1 && names[i - 1] > name; i--) {
        names[i] = names[i - 1]
        owners[i] = owners[i - 1]
    }
    names[i] = name
    owners[i] = count
}

function declare_members(line,    members, n, i) {
    sub(/^[^{]*[{]/, "", line)
    n = split(line, members, ",")
    for (i = 1; i <= n; i++)
        if (match(members[i], /[A-Za-z_][A-Za-z0-9_]*/))
            declare(substr(members[i], RSTART, RLENGTH))
}

# The declared name is the last word before the parameters, the initializer or the body.
function declare_line(line) {
    sub(/^template <[^>]*> */, "", line)
    gsub(/(__align__|alignas)[(][^)]*[)]/, "", line)
    if (line ~ /^enum /)
        declare_members(line)
    if (line ~ /operator/ || !sub(/ *(<[^>]*>)? *([(=;{[]| : ).*/, "", line))
        return
    if (match(line, /[A-Za-z_][A-Za-z0-9_]*$/) && line !~ /^(enum|static_assert)$/)
        declare(substr(line, RSTART))
}

function quoted(line,    result) {
    while (match(line, /[\\"?]/)) {
        result = result substr(line, 1, RSTART - 1) "\\" substr(line, RSTART, 1)
        line = substr(line, RSTART + 1)
    }
    return "\"" result line "\\n\""
}

FNR == 1 { in_heading = 1 }
/^$/ { in_heading = inside = 0; next }
in_heading { next }
!inside { inside = 1; count++ }
{ texts[count] = texts[count] "\n    " quoted($0) }
/^#define [A-Za-z0-9_]+ / { declare($2) }
/^[A-Za-z_]/ { declare_line($0) }

END {
    print "static const char *const primitive_texts[] = {"
    for (i = 1; i <= count; i++)
        print texts[i] ","
    print "};\n\nstatic const PrimitiveName primitive_names[] = {"
    for (i = 1; i <= entries; i++)
        print "    {\"" names[i] "\", " owners[i] - 1 "},"
    print "};"
}
