#!/bin/sh
# Usage: spirv-dis --raw-id --no-header FILE | sh describe.sh OPCODE DEPTH FOLLOWS
#
# Prints each instruction with that opcode in words that do not depend on ids, on order or on
# forwarding blocks. An id becomes the instruction that it stands for, DEPTH levels deep, and then
# `%`. A label stands for the first instruction that runs there. If FOLLOWS is 1, code is printed
# together with the instruction that runs next.
LC_ALL=C exec awk -v opcode="$1" -v depth="$2" -v follows="$3" '
{
    line = unfinished $0
    plain = line
    gsub(/\\./, "?", plain)
    pieces = split(plain, piece, "\"")
    unfinished = pieces % 2 ? "" : line "?"
    if (unfinished != "") next
    plain = piece[1]
    for (p = 2; p <= pieces; p++) {
        if (p % 2 == 0) gsub(/[ \t]/, "?", piece[p])
        plain = plain "\"" piece[p]
    }
    words = split(plain, word, " ")
    first = word[2] == "=" ? 3 : 1
    op[++n] = word[first]
    if (first == 3) defined[word[1]] = n
    if (op[n] == "OpFunction" && !code) code = n
    count[n] = words - first
    is_zero = op[n] ~ /^OpConstant(False|Null|Composite)?$/
    for (p = 1; p <= count[n]; p++) {
        token = operand[n, p] = word[first + p] ""
        if (p > 1 && token != "0" && token != "0x0p+0" && !(token in zero)) is_zero = 0
    }
    result[n] = first == 3 ? word[1] : ""
    if (is_zero) zero[result[n]] = 1
}

function original(id) {
    while (id in forwarded) id = forwarded[id]
    return id
}

function find_forwarding_phis(    i, p, value, only, values, found) {
    for (i = 1; i <= n; i++) {
        if (op[i] != "OpPhi" || result[i] in forwarded) continue
        values = only = 0
        for (p = 2; p <= count[i]; p += 2) {
            value = original(operand[i, p])
            if (value != result[i] && value != only) { only = value; values++ }
        }
        if (values == 1) { forwarded[result[i]] = only; found = 1 }
    }
    return found
}

function first_to_run(i,    hop) {
    for (hop = 0; i && hop < 100; hop++) {
        while (op[i] ~ /^Op(Label|Phi|Variable|Undef|Line|NoLine)$/) i++
        if (op[i] != "OpBranch") return i > n ? 0 : i
        i = defined[operand[i, 1]]
    }
    return 0
}

function meaning(id,    i) {
    i = defined[original(id)]
    return op[i] == "OpLabel" ? first_to_run(i) : i
}

function nested(i, d) { return i && d ? "(" describe(i, d - 1) ")" : "%" }

function part(i, p, d) {
    if (op[i] == "OpLoopMerge" && p == 2) return "%"
    return operand[i, p] ~ /^%/ ? nested(meaning(operand[i, p]), d) : operand[i, p] ""
}

function describe(i, d,    text, fixed, p, q, member, set, size) {
    if ((i, d) in described) return described[i, d]
    if (result[i] in zero) return "zero " part(i, 1, d)
    text = op[i]
    fixed = text == "OpPhi" ? 1 : text == "OpSwitch" ? 2 : text == "OpEntryPoint" ? 3 : count[i]
    for (p = 1; p <= fixed; p++) text = text " " part(i, p, d)
    for (; p <= count[i]; p += op[i] == "OpEntryPoint" ? 1 : 2) {
        member = part(i, p, d)
        if (op[i] == "OpSwitch") member = member " " part(i, p + 1, d)
        for (q = size++; q && set[q] > member; q--) set[q + 1] = set[q]
        set[q + 1] = member
    }
    for (q = 1; q <= size; q++) if (q == 1 || set[q] != set[q - 1]) text = text " " set[q]
    if (follows && d && code && i >= code && i < n && op[i] !~ /^Op(Function.*|Variable|Undef)$/ &&
        op[i + 1] !~ /^Op(Label|FunctionEnd)$/)
        text = text " then " nested(first_to_run(i + 1), d)
    described[i, d] = substr(text, 1, 2000)
    return described[i, d]
}

END {
    while (find_forwarding_phis()) continue
    for (k = 1; k <= n; k++) if (op[k] == opcode && !(result[k] in forwarded)) print describe(k, depth + 0)
}
'
