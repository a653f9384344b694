#include "worker/unwinding/frame_rules.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "worker/unwinding/debug_frame.h"

#include <gelf.h>

/* The cache has a set for about every three functions, within these bounds. */
#define SET_BITS_MIN 4
#define SET_BITS_MAX 12
#define TABLE_BYTES_PER_SET 128

struct cached_rule {
    uint64_t address;
    struct frame_rule rule; /* of kind 0 while the slot is empty */
};

struct cache_set {
    struct cached_rule recent, older;
};

struct frame_rules {
    Dwarf_CFI *cfi; /* may be NULL */
    struct debug_frame debug;
    struct go_frames go;
    size_t table_bytes;
    unsigned set_bits;
    struct cache_set *sets;
};

static bool is_native(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_machine == ELF_MACHINE &&
           header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB;
}

static bool has_table_segment(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; i < PN_XNUM && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return true;
    return false;
}

/* Rounded up to a power of two. libelf tells the exact size only after reading the whole file. */
static size_t file_bytes(Elf *elf)
{
    size_t size = 4 * KIB;
    while (size <= FRAME_RULES_BYTES_MAX && elf_getdata_rawchunk(elf, (int64_t)size, 1, ELF_T_BYTE))
        size *= 2;
    return size;
}

/* How much libdw is going to read: the two sections, or without them the whole file and then its tail. */
static size_t table_bytes(Elf *elf)
{
    size_t names, bytes = 0;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name)
            continue;
        size_t size = MIN(header.sh_size, FRAME_RULES_BYTES_MAX + 1);
        if (strcmp(name, ".eh_frame") == 0)
            return bytes + size;
        if (strcmp(name, ".eh_frame_hdr") == 0)
            bytes += size;
    }
    return has_table_segment(elf) ? file_bytes(elf) : 0;
}

static size_t source_bytes(const struct frame_rules *rules)
{
    return rules->table_bytes + rules->go.count * sizeof(*rules->go.rows);
}

static void make_cache(struct frame_rules *rules)
{
    rules->set_bits = SET_BITS_MIN;
    while (rules->set_bits < SET_BITS_MAX && source_bytes(rules) >> rules->set_bits > TABLE_BYTES_PER_SET)
        rules->set_bits++;
    free(rules->sets);
    rules->sets = NEW_ARRAY(struct cache_set, (size_t)1 << rules->set_bits);
}

struct frame_rules *frame_rules_new(Elf *elf)
{
    size_t bytes = is_native(elf) ? table_bytes(elf) : 0;
    if (bytes == 0 || bytes > FRAME_RULES_BYTES_MAX)
        return NULL;
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    if (!cfi)
        return NULL;

    struct frame_rules *rules = NEW(struct frame_rules);
    *rules = (struct frame_rules){ .cfi = cfi, .table_bytes = bytes };
    make_cache(rules);
    return rules;
}

struct frame_rules *frame_rules_with_go(struct frame_rules *rules, struct go_frames *go)
{
    if (go->count == 0)
        return rules;
    rules = rules ?: NEW(struct frame_rules);
    rules->go = *go;
    *go = (struct go_frames){ 0 };
    make_cache(rules);
    return rules;
}

struct frame_rules *frame_rules_with_debug_frame(struct frame_rules *rules, const void *bytes, size_t size)
{
    rules = rules ?: NEW(struct frame_rules);
    if (!rules->debug.image) {
        debug_frame_open(&rules->debug, bytes, size);
        rules->table_bytes += size;
        make_cache(rules);
    }
    return rules;
}

void frame_rules_free(struct frame_rules *rules)
{
    if (!rules)
        return;
    dwarf_cfi_end(rules->cfi);
    debug_frame_close(&rules->debug);
    go_frames_release(&rules->go);
    free(rules->sets);
    free(rules);
}

size_t frame_rules_bytes(const struct frame_rules *rules)
{
    /* libdw keeps an index of the entries that it has met, which can grow as large as the table. */
    return rules ? sizeof(*rules) + 2 * source_bytes(rules) + (sizeof(*rules->sets) << rules->set_bits) : 0;
}

static Dwarf_Frame *read_row(struct frame_rules *rules, uint64_t address)
{
    Dwarf_Frame *row;
    if (rules->cfi && dwarf_cfi_addrframe(rules->cfi, address, &row) == 0)
        return row;
    return rules->debug.cfi && dwarf_cfi_addrframe(rules->debug.cfi, address, &row) == 0 ? row : NULL;
}

/* Valid until the next call. */
static const struct frame_rule *find_rule(struct frame_rules *rules, uint64_t address)
{
    struct cache_set *set = &rules->sets[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - rules->set_bits)];
    if (set->recent.address == address && set->recent.rule.kind)
        return &set->recent.rule;

    struct cached_rule found = set->older;
    if (found.address != address || !found.rule.kind) {
        AUTO_FREE Dwarf_Frame *row = read_row(rules, address);
        found.address = address;
        found.rule = row ? frame_rule_of(row) : go_frames_rule(&rules->go, address);
    }
    set->older = set->recent;
    set->recent = found;
    return &set->recent.rule;
}

int32_t frame_rules_go_size(const struct frame_rules *rules, uint64_t address)
{
    return rules ? go_frames_size(&rules->go, address) : GO_FRAME_UNKNOWN;
}

bool frame_rules_cover(struct frame_rules *rules, uint64_t address)
{
    return find_rule(rules, address)->kind != RULE_NONE;
}

enum step frame_rules_step(struct frame_rules *rules, uint64_t address, const struct stack_copy *stack,
                           const struct frame *frame, struct frame *caller)
{
    const struct frame_rule *rule = find_rule(rules, address);

    if (rule->kind == RULE_OFFSETS)
        return step_by_offsets(rule, stack, frame, caller);
    if (rule->kind == RULE_GENERAL) {
        AUTO_FREE Dwarf_Frame *row = read_row(rules, address);
        return row ? step_by_row(row, stack, frame, caller) : STEP_FAILED;
    }
    if (rule->kind == RULE_DEAD_END)
        return STEP_FAILED;
    return rule->kind == RULE_OUTERMOST ? STEP_OUTERMOST : STEP_NO_RULE;
}
