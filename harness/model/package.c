#include "model/package.h"

#include <string.h>

#include "model/event.h"

static const char INSTALLED[] = "-packages/";

GArray *packages_from_events(const GArray *events) {
    GArray *packages = g_array_new(FALSE, FALSE, sizeof(Package));
    for (guint i = 0; i < events->len; i++) {
        const Event *event = &g_array_index(events, Event, i);
        g_auto(GStrv) words = strcmp(event->kind, EVENT_PACKAGE) == 0 ? g_strsplit(event->text, " ", -1) : NULL;
        if (words && g_strv_length(words) == 3)
            g_array_append_vals(
                packages, &(Package){g_intern_string(words[0]), g_intern_string(words[1]), g_intern_string(words[2])},
                1);
    }
    return packages;
}

const char *package_plain_name(const char *name) {
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "_.", '-');
    return g_intern_string(plain);
}

static Package in_folder(const GArray *packages, const char *folder) {
    for (guint i = 0; i < packages->len; i++)
        if (g_array_index(packages, Package, i).folder == folder)
            return g_array_index(packages, Package, i);
    return (Package){folder, folder, NULL};
}

Package packages_find(const GArray *packages, const char *path) {
    const char *inside = path ? g_strrstr(path, INSTALLED) : NULL;
    if (!inside)
        return (Package){0};
    inside += strlen(INSTALLED);
    g_autofree char *top = g_strndup(inside, strcspn(inside, "/."));
    if (!*top || strcmp(top, "memcurve") == 0)
        return (Package){0};
    /* The libraries that a wheel brings along lie in a folder of the distribution's name, as scikit_learn.libs. */
    bool is_brought_along = g_str_has_prefix(inside + strlen(top), ".libs/");
    for (guint i = 0; i < packages->len; i++) {
        const Package *package = &g_array_index(packages, Package, i);
        size_t length = strlen(package->folder);
        if (is_brought_along ? package->name == package_plain_name(top)
                             : strncmp(inside, package->folder, length) == 0 && strchr("/.", inside[length]))
            return *package;
    }
    return (Package){g_intern_string(top), g_intern_string(top), NULL};
}

Package packages_of_frame(const GArray *packages, const Frame *frame) {
    const char *path = *frame->module ? frame->module : frame->file;
    bool is_standard =
        !strstr(path, INSTALLED) && g_regex_match_simple("/lib(64)?/python3[.0-9t]*/|^<frozen ", path, G_REGEX_RAW, 0);
    return is_standard ? in_folder(packages, g_intern_static_string(PACKAGE_PYTHON)) : packages_find(packages, path);
}

Package packages_called(const GArray *packages, const Stack *stack) {
    const OwnedFrame *site = stack_site_frame(stack);
    Package package = {0};
    for (size_t depth = site ? (size_t)(site - stack->frames) + 1 : 0; depth > 0 && !package.name; depth--) {
        const Frame *frame = &stack->frames[depth - 1].frame;
        package = packages_find(packages, *frame->module ? frame->module : frame->file);
    }
    return package;
}

const char *package_text(Package package) {
    g_autofree char *text = package.name ? g_strjoin(" ", package.name, package.version, NULL) : NULL;
    return g_intern_string(text);
}
