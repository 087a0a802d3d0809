/* summary.md, for the page of a CI job. */
#include <string.h>

#include "report/report.h"
#include "report/summary.h"

/* Also breaks up what GitHub and GitLab would turn into a link, a mention or an emoji. */
void markdown_add_text(GString *out, const char *text) {
    for (const char *at = text; *at; at++) {
        bool begins_link = *at == '@' || (*at == ':' && at[1] != ' ' && !g_ascii_isdigit(at[1])) ||
                           (*at == '.' && at - text >= 3 && !g_ascii_strncasecmp(at - 3, "www", 3));
        /* Within a word an underscore means nothing, and a file's name can then be searched for. */
        bool is_within_word = *at == '_' && at > text && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
        if ((strchr("\\`*_[]<>|&~#!$", *at) && !is_within_word) || (at == text && strchr("-+=", *at)))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at);
        g_string_append(out, begins_link ? "&#8203;" : "");
    }
}

void markdown_add_table(GString *out, const char *lines) {
    g_auto(GStrv) rows = g_strsplit(lines, "\n", -1);
    for (char **row = rows; *row && **row; row++) {
        g_auto(GStrv) cells = g_strsplit(*row, "\t", -1);
        for (char **cell = cells; *cell; cell++) {
            markdown_add_text(g_string_append(out, "| "), *cell);
            g_string_append_c(out, ' ');
        }
        g_string_append(out, "|\n");
        for (char **cell = cells; row == rows && *cell; cell++)
            g_string_append(out, cell[1] ? "|---" : "|---|\n");
    }
    g_string_append(out, *lines ? "\n" : "");
}

GString *markdown_begin(const char *status, const char *sentence, bool emulated) {
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "### memcurve: %s\n\n**", status);
    markdown_add_text(out, sentence);
    return g_string_append(out, emulated ? "**\n\n" SUMMARY_EMULATED "\n\n" : "**\n\n");
}

static void add_items(GString *out, GPtrArray *sentences) {
    for (guint i = 0; i < sentences->len; i++) {
        markdown_add_text(g_string_append(out, "- "), sentences->pdata[i]);
        g_string_append_c(out, '\n');
    }
}

void markdown_add_paragraph(GString *out, const Paragraph *paragraph) {
    g_string_append_printf(out, "**%s** ", paragraph->label);
    markdown_add_text(out, paragraph->headline);
    g_string_append(out, paragraph->clue_count ? "\n\n" : "\n");
    for (const Clue *clue = paragraph->clues; clue < paragraph->clues + paragraph->clue_count; clue++) {
        g_string_append_printf(out, "- %s ", *clue->label ? clue->label : "and");
        markdown_add_text(out, clue->text);
        if (clue->remark)
            markdown_add_text(g_string_append(out, ", "), clue->remark);
        if (clue->code)
            markdown_add_text(g_string_append(out, ": "), clue->code);
        g_string_append_c(out, '\n');
    }
    const char *const after[] = {paragraph->advice, paragraph->effects};
    for (size_t i = 0; i < G_N_ELEMENTS(after); i++) {
        if (!after[i])
            continue;
        markdown_add_text(g_string_append_c(out, '\n'), after[i]);
        g_string_append_c(out, '\n');
    }
    g_string_append_c(out, '\n');
}

char *report_markdown(const Results *results) {
    g_auto(Summary) summary = summary_of(results);
    GString *out = markdown_begin(summary.status, summary.conclusion, results->emulated);
    for (guint i = 0; i < summary.paragraphs->len; i++)
        markdown_add_paragraph(out, &g_array_index(summary.paragraphs, Paragraph, i));
    if (summary.hidden_findings)
        g_string_append_printf(out, "And %d more findings, in findings.csv.\n\n", summary.hidden_findings);
    markdown_add_table(out, summary.table->str);
    if (summary.hidden_rows)
        g_string_append_printf(out, "And %d more, in verdict.csv.\n\n", summary.hidden_rows);
    add_items(out, summary.notes);
    return g_string_free(out, FALSE);
}
