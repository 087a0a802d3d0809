/* Reads a function's DWARF description as far as one return address, and boils it down to a FrameRule.
 *
 * Nearly every frame lies at a fixed distance from the stack pointer or the frame pointer. Any other, such as a
 * signal's, is left to libgcc. */
#include <string.h>

#include "stacks.h"

#if defined(__x86_64__)
enum { STACK_REGISTER = 7, FRAME_REGISTER = 6 };
#else
enum { STACK_REGISTER = 31, FRAME_REGISTER = 29 };
#endif

/* DWARF 5, section 7.24. The first three have an operand in their low six bits. */
enum {
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xC0,
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_REMEMBER_STATE = 0x0A,
    CFA_RESTORE_STATE = 0x0B,
    CFA_DEF_CFA = 0x0C,
    CFA_DEF_CFA_REGISTER = 0x0D,
    CFA_DEF_CFA_OFFSET = 0x0E,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_NEGATE_RA_STATE = 0x2D,
    CFA_GNU_ARGS_SIZE = 0x2E,
};

enum { MAX_REMEMBERED = 4, UNSAVED = 0, UNDEFINED = 1 };

/* Places are relative to the caller's stack pointer, and those of saved registers lie below it. */
typedef struct {
    int64_t base_register, frame_bytes, return_place, frame_pointer_place;
} Row;

/* Guarded by `unwind_lock`, and kept off the job's stack. */
static struct {
    const uint8_t *next;
    int64_t code_factor, data_factor, return_register;
    uintptr_t location;
    Row row, first_row, remembered[MAX_REMEMBERED];
    int remembered_count;
} reader;

static int64_t take_number(bool is_signed) {
    uint64_t value = 0;
    uint8_t byte = 0x80;
    int bits = 0;
    for (; byte & 0x80 && bits < 63; bits += 7) {
        byte = *reader.next++;
        value |= (uint64_t)(byte & 0x7F) << bits;
    }
    return (int64_t)(is_signed && byte & 0x40 ? value | ~(uint64_t)0 << bits : value);
}

static uint32_t take_bytes(size_t count) {
    uint32_t value = 0;
    memcpy(&value, reader.next, count);
    reader.next += count;
    return value;
}

static void place(int64_t saved_register, int64_t where) {
    if (saved_register == reader.return_register)
        reader.row.return_place = where;
    else if (saved_register == FRAME_REGISTER)
        reader.row.frame_pointer_place = where;
}

static void restore(int64_t saved_register) {
    const Row *first = &reader.first_row;
    place(saved_register, saved_register == FRAME_REGISTER ? first->frame_pointer_place : first->return_place);
}

/* Returns false for what a FrameRule cannot say. */
static bool obey(uint8_t instruction) {
    int64_t operand = instruction & 0x3F;
    switch (instruction & 0xC0 ? instruction & 0xC0 : instruction) {
    case CFA_ADVANCE_LOC:
        reader.location += operand * reader.code_factor;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        reader.location += take_bytes((size_t)1 << (instruction - CFA_ADVANCE_LOC1)) * reader.code_factor;
        return true;
    case CFA_OFFSET:
        place(operand, take_number(false) * reader.data_factor);
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        operand = take_number(false);
        place(operand, take_number(instruction == CFA_OFFSET_EXTENDED_SF) * reader.data_factor);
        return true;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        restore(instruction == CFA_RESTORE_EXTENDED ? take_number(false) : operand);
        return true;
    case CFA_UNDEFINED:
        place(take_number(false), UNDEFINED);
        return true;
    case CFA_REMEMBER_STATE:
        if (reader.remembered_count == MAX_REMEMBERED)
            return false;
        reader.remembered[reader.remembered_count++] = reader.row;
        return true;
    case CFA_RESTORE_STATE:
        if (reader.remembered_count == 0)
            return false;
        reader.row = reader.remembered[--reader.remembered_count];
        return true;
    case CFA_DEF_CFA:
        reader.row.base_register = take_number(false);
        reader.row.frame_bytes = take_number(false);
        return true;
    case CFA_DEF_CFA_REGISTER:
        reader.row.base_register = take_number(false);
        return true;
    case CFA_DEF_CFA_OFFSET:
        reader.row.frame_bytes = take_number(false);
        return true;
    case CFA_GNU_ARGS_SIZE:
        take_number(false);
        return true;
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* every return address is stripped of its signature */
        return true;
    default:
        return false;
    }
}

static bool obey_up_to(const uint8_t *end, uintptr_t return_address) {
    while (reader.next < end && reader.location < return_address)
        if (!obey(*reader.next++))
            return false;
    return true;
}

/* Returns where the entry that begins at `reader.next` ends. */
static const uint8_t *take_length(void) {
    uint32_t length = take_bytes(4);
    return reader.next + length;
}

static void skip_augmentation(void) {
    int64_t bytes = take_number(false);
    reader.next += bytes;
}

static bool read_common_part(uintptr_t return_address) {
    const uint8_t *end = take_length();
    reader.next += 4;
    uint32_t version = take_bytes(1);
    if (version != 1 || *reader.next != 'z')
        return false;
    for (char letter; (letter = (char)*reader.next++);)
        if (letter == 'S')
            return false;
    reader.code_factor = take_number(false);
    reader.data_factor = take_number(true);
    reader.return_register = take_bytes(1);
    skip_augmentation();
    reader.row = reader.first_row = (Row){0};
    reader.remembered_count = 0;
    bool is_understood = obey_up_to(end, return_address);
    reader.first_row = reader.row;
    return is_understood;
}

static bool read_description(Function function, uintptr_t return_address) {
    reader.next = function.description;
    const uint8_t *end = take_length(), *link = reader.next;
    reader.next = link - take_bytes(4);
    reader.location = function.code.start;
    if (!read_common_part(return_address))
        return false;
    reader.next = link + 3 * sizeof(uint32_t); /* past the link, the function's address and its size */
    skip_augmentation();
    return obey_up_to(end, return_address);
}

/* A coroutine's stack may end in the first byte of a function, planted there to be returned to, which reads as the last
 * of the function before. */
FrameRule frame_rule_find(uintptr_t return_address) {
    FrameRule rule = {.return_address = return_address, .kind = FRAME_IS_LAST};
    Function function = objects_function(return_address - 1);
    if (!function.description || return_address == function.code.end)
        return rule;
    const Row *row = &reader.row;
    bool is_understood = read_description(function, return_address);
    if (is_understood && row->return_place == UNDEFINED)
        return rule;
    rule.kind = row->base_register == FRAME_REGISTER ? FRAME_BY_FRAME_POINTER : FRAME_BY_STACK_POINTER;
    rule.frame_bytes = (uint32_t)row->frame_bytes & ((1U << FRAME_BYTES_BITS) - 1);
    rule.return_place = (int16_t)row->return_place;
    rule.frame_pointer_place = (int16_t)row->frame_pointer_place;
    bool is_plain = (row->base_register == FRAME_REGISTER || row->base_register == STACK_REGISTER) &&
                    row->return_place < UNSAVED && row->frame_pointer_place <= UNSAVED;
    bool fits = rule.frame_bytes == row->frame_bytes && rule.return_place == row->return_place &&
                rule.frame_pointer_place == row->frame_pointer_place;
    if (!is_understood || !is_plain || !fits)
        rule.kind = FRAME_IS_UNUSUAL;
    return rule;
}
