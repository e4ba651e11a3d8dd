#include "jit/parameters.h"

#include <ctype.h>
#include <string.h>

static bool is_word_character(char c) { return isalnum((unsigned char)c) || c == '_' || c < 0; }
static bool is_name(word token) {
    return is_word_character(*token.start) && !isdigit((unsigned char)*token.start);
}
static bool same_word(word a, word b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}
static bool is(word token, const char *string) {
    return same_word(token, (word){string, (int)strlen(string)});
}

static const char *skip_space(const char *cursor) {
    for (;;) {
        cursor += strspn(cursor, " \t\n\f\v\\");
        if (cursor[0] != '/' || (cursor[1] != '/' && cursor[1] != '*')) return cursor;
        const char *closer = cursor[1] == '/' ? "\n" : "*/", *end = strstr(cursor + 2, closer);
        cursor = end ? end + strlen(closer) : cursor + strlen(cursor);
    }
}

/* A name, a number, a literal or one other character. Its length is 0 at the end of the text. */
static word next_token(const char **cursor) {
    const char *start = skip_space(*cursor), *end = start;
    if (*start == '"' || *start == '\'') {
        for (end++; *end && *end != *start && *end != '\n'; end++) end += *end == '\\' && end[1];
        end += *end != 0;
    } else {
        while (is_word_character(*end) || (*end == '\'' && isdigit((unsigned char)*start))) end++;
        end += end == start && *end;
    }
    *cursor = end;
    return (word){start, (int)(end - start)};
}

static word peek_token(const char *cursor) { return next_token(&cursor); }

static bool is_qualifier(word token) {
    return is(token, "const") || is(token, "volatile") || is(token, "__restrict__") ||
           is(token, "__restrict") || is(token, "__grid_constant__") || is(token, "struct");
}

/* Reads up to the parenthesis that closes the list. A parameter's name is its last word outside
 * brackets and before a default value, unless that word is all of its type. */
static void read_list(const char **cursor, kernel_definition *out) {
    word name = {};
    int depth = 0, words = 0;
    bool in_default = false, known = true;
    out->count = 0;
    for (word token; (token = next_token(cursor)).length;) {
        char c = *token.start;
        known &= c != '#';
        if (is(token, "__grid_constant__") && out->count < LT_MAX_ARGUMENTS)
            out->grid_constant[out->count] = true;
        if (depth == 0 && (c == ',' || c == ')')) {
            known &= out->count < LT_MAX_ARGUMENTS;
            if (known && words && !(words == 1 && is(name, "void") && c == ')'))
                out->parameters[out->count++] = words > 1 ? name : (word){};
            if (c == ')') break;
            words = 0;
            in_default = false;
        } else if (strchr(in_default ? "([{" : "([{<", c)) {
            depth++;
        } else if (strchr(in_default ? ")]}" : ")]}>", c)) {
            depth--;
        } else if (depth == 0 && c == '=') {
            in_default = true;
        } else if (depth == 0 && !in_default && is_name(token) && !is_qualifier(token)) {
            name = token;
            words++;
        }
    }
    if (!known) out->count = -1;
}

/* After __global__, the definition's list is the one that its body follows. Lists before that one
 * belong to attributes, such as __launch_bounds__. */
static bool read_definition(const char **cursor, kernel_definition *out) {
    word previous = {};
    for (word token; (token = next_token(cursor)).length && !strchr(";{", *token.start);) {
        if (is(token, "(")) {
            out->name = previous;
            read_list(cursor, out);
            word after = peek_token(*cursor);
            if (is(after, "{") || is(after, "noexcept")) return true;
        } else if (is_name(token)) {
            previous = token;
        }
    }
    return false;
}

static kernel_definition *find_named(const text *definitions, word name) {
    kernel_definition *all = (kernel_definition *)definitions->data;
    for (size_t i = 0; i < definitions->size / sizeof *all; i++)
        if (same_word(all[i].name, name)) return &all[i];
    return nullptr;
}

static bool same_list(const kernel_definition *a, const kernel_definition *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++) same = same_word(a->parameters[i], b->parameters[i]);
    return same;
}

lt_status definitions_scan(const source_set *sources, text *definitions) {
    for (int file = 0; file < sources_count(sources); file++) {
        if (sources_is_embedded(sources, file, "")) continue;
        const char *cursor = sources_files(sources)[file].contents;
        for (word token; (token = next_token(&cursor)).length;) {
            kernel_definition found = {};
            if (!is(token, "__global__") || !read_definition(&cursor, &found)) continue;
            kernel_definition *earlier = find_named(definitions, found.name);
            if (!earlier) text_append(definitions, &found, sizeof found);
            else if (!same_list(earlier, &found)) earlier->count = -1;
        }
    }
    return text_status(definitions);
}

kernel_definition *definitions_find(const text *definitions, const char *expression) {
    word name = {};
    for (word token; (token = next_token(&expression)).length && !is(token, "<");) name = token;
    return find_named(definitions, name);
}
