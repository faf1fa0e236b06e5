# Turns the Markdown that docs/findings.md uses into HTML, for the daemon to serve: headings,
# paragraphs, flat lists, tables and code blocks; code, emphasis and links within a line.

function escape(text) {
    gsub(/&/, "\\&amp;", text)
    gsub(/</, "\\&lt;", text)
    gsub(/>/, "\\&gt;", text)
    return text
}

function enclose(text, pattern, marks, tag,    done) {
    while (match(text, pattern)) {
        done = done substr(text, 1, RSTART - 1) "<" tag ">" \
            substr(text, RSTART + marks, RLENGTH - 2 * marks) "</" tag ">"
        text = substr(text, RSTART + RLENGTH)
    }
    return done text
}

# A link to another page of the manual becomes its words and that page's name.
function links(text,    done, link, words, target) {
    while (match(text, /\[[^][]*\]\([^()]*\)/)) {
        done = done substr(text, 1, RSTART - 1)
        link = substr(text, RSTART + 1, RLENGTH - 2)
        text = substr(text, RSTART + RLENGTH)
        words = substr(link, 1, index(link, "](") - 1)
        target = substr(link, index(link, "](") + 2)
        if (target ~ /^#/) {
            done = done "<a href='" target "'>" words "</a>"
        } else {
            sub(/#.*/, "", target)
            done = done words (words == target ? "" : " (" target ")")
        }
    }
    return done text
}

function inline(text) {
    text = enclose(enclose(escape(text), "`[^`]*`", 1, "code"), "[*][*][^*]*[*][*]", 2, "b")
    return links(enclose(text, "[*][A-Za-z][A-Za-z ]*[*]", 1, "i"))
}

function open_block(tag) {
    if (tag == block)
        return
    if (block)
        print "</" block ">"
    if (tag)
        print "<" tag ">"
    block = tag
}

/^```/ { open_block(block == "pre" ? "" : "pre"); next }
block == "pre" { print escape($0); next }
/^$/ { open_block(""); next }

/^#+ / {
    open_block("")
    title = substr($0, length($1) + 2)
    id = tolower(title)
    gsub(/[^a-z0-9_ -]/, "", id)
    gsub(/ /, "-", id)
    print "<h" length($1) " id='" id "'>" inline(title) "</h" length($1) ">"
    next
}

/^\|-/ { next }
/^\|/ {
    cell = block == "table" ? "td" : "th"
    open_block("table")
    count = split($0, cells, "|")
    printf "<tr>"
    for (i = 2; i < count; i++)
        printf "<%s>%s</%s>", cell, inline(cells[i]), cell
    print "</tr>"
    next
}

/^(-|[0-9]+\.) / {
    open_block($1 == "-" ? "ul" : "ol")
    print "<li>" inline(substr($0, length($1) + 2))
    next
}

{
    open_block(block ? block : "p")
    print inline($0)
}

END { open_block("") }
