/* Another process's memory, mappings and symbols.
 *
 * Symbols are read from its memory, since the files may have been upgraded or deleted. */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader.h"

#define MAX_SEGMENTS 32
#define MAX_CHAIN 4096

static bool read_mappings(struct process *process, FILE *maps) {
    char *line = NULL;
    size_t line_size = 0, room = 0;
    uint64_t header = 0, header_inode = 0, last_inode = 0;
    while (getline(&line, &line_size, maps) > 0) {
        struct mapping found = {0};
        uint64_t offset, inode;
        char modes[5];
        int path;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &found.start,
                   &found.end, modes, &offset, &inode, &path) != 5)
            continue;
        if (inode && !offset && inode != last_inode)
            header = found.start, header_inode = inode;
        last_inode = inode;
        found.header = inode && inode == header_inode ? header : 0;
        found.executable = !strcmp(modes, "r-xp") || !strcmp(modes, "rwxp");
        line[strcspn(line, "\n")] = 0;
        snprintf(found.name, sizeof found.name, "%s", basename(line + path));
        if (process->count == room) {
            room = 2 * room + 256;
            if (!(process->mappings = reallocarray(process->mappings, room, sizeof found)))
                abort();
        }
        process->mappings[process->count++] = found;
    }
    free(line);
    return process->count;
}

bool open_process(struct process *process, pid_t thread) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", thread);
    *process = (struct process){.memory = open(path, O_RDWR)};
    snprintf(path, sizeof path, "/proc/%d/maps", thread);
    FILE *maps = process->memory < 0 ? NULL : fopen(path, "r");
    if (!maps)
        return false;
    bool whole = read_mappings(process, maps);
    fclose(maps);
    return whole;
}

void close_process(struct process *process) {
    if (process->memory >= 0)
        close(process->memory);
    free(process->mappings);
    *process = (struct process){.memory = -1};
}

bool peek(const struct process *process, uint64_t address, void *copy, size_t size) {
    return pread(process->memory, copy, size, (off_t)address) == (ssize_t)size;
}

bool poke(const struct process *process, uint64_t address, const void *bytes, size_t size) {
    return pwrite(process->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

const struct mapping *mapping_at(const struct process *process, uint64_t address) {
    for (size_t at = 0; at < process->count; at++)
        if (process->mappings[at].start <= address && address < process->mappings[at].end)
            return &process->mappings[at];
    return NULL;
}

/* Before glibc 2.34 there were more files, with the release in their names. */
bool is_glibc(const struct mapping *mapping) {
    static const char *const names[] = {"libc.so.6",     "libc-2.",       "ld-linux",   "ld-2.",
                                        "libpthread.so", "libpthread-2.", "libdl.so.2", "libdl-2."};
    for (size_t at = 0; at < COUNT(names); at++)
        if (!strncmp(mapping->name, names[at], strlen(names[at])))
            return true;
    return false;
}

struct object {
    uint64_t bias;
    size_t count;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

static bool read_object(const struct process *process, const struct mapping *mapping,
                        struct object *object) {
    Elf64_Ehdr header;
    if (!mapping->header || !peek(process, mapping->header, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != elf_machine || header.e_phnum > MAX_SEGMENTS)
        return false;
    object->bias = header.e_type == ET_DYN ? mapping->header : 0;
    object->count = header.e_phnum;
    return peek(process, mapping->header + header.e_phoff, object->segments,
                object->count * sizeof *object->segments);
}

/* glibc makes the addresses in a dynamic section absolute, unless it is read-only. */
static uint64_t table_of(const struct process *process, const struct object *object, int64_t tag) {
    for (size_t at = 0; at < object->count; at++) {
        const Elf64_Phdr *segment = &object->segments[at];
        Elf64_Dyn entries[256];
        size_t size = segment->p_memsz < sizeof entries ? segment->p_memsz : sizeof entries;
        if (segment->p_type != PT_DYNAMIC ||
            !peek(process, object->bias + segment->p_vaddr, entries, size))
            continue;
        for (const Elf64_Dyn *each = entries; each < entries + size / sizeof *each; each++)
            if (each->d_tag == tag)
                return each->d_un.d_ptr + (each->d_un.d_ptr < object->bias ? object->bias : 0);
    }
    return 0;
}

/* By the GNU hash table: a header, a filter, the buckets, and a word for each symbol in them. */
uint64_t symbol_in(const struct process *process, const struct mapping *mapping, const char *name) {
    struct object object;
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } head;
    uint64_t table =
        read_object(process, mapping, &object) ? table_of(process, &object, DT_GNU_HASH) : 0;
    if (!table || !peek(process, table, &head, sizeof head) || !head.buckets)
        return 0;
    uint32_t hash = 5381, index, link = 0;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint64_t buckets = table + sizeof head + UINT64_C(8) * head.filter_words;
    uint64_t chain = buckets + UINT64_C(4) * head.buckets - UINT64_C(4) * head.first_symbol;
    if (!peek(process, buckets + UINT64_C(4) * (hash % head.buckets), &index, 4) || !index)
        return 0;
    for (int left = MAX_CHAIN; left-- && !(link & 1); index++) {
        Elf64_Sym symbol;
        char text[64];
        if (!peek(process, chain + UINT64_C(4) * index, &link, 4))
            return 0;
        if ((link | 1) == (hash | 1) &&
            peek(process, table_of(process, &object, DT_SYMTAB) + index * sizeof symbol, &symbol,
                 sizeof symbol) &&
            peek(process, table_of(process, &object, DT_STRTAB) + symbol.st_name, text,
                 strlen(name) + 1) &&
            !memcmp(text, name, strlen(name) + 1) && symbol.st_shndx != SHN_UNDEF &&
            ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
            return object.bias + symbol.st_value;
    }
    return 0;
}

uint64_t glibc_symbol(const struct process *process, const char *name) {
    const struct mapping *owner = NULL;
    uint64_t found = 0, address;
    for (const struct mapping *each = process->mappings; each < process->mappings + process->count;
         each++) {
        if (!each->executable || !is_glibc(each) || !(address = symbol_in(process, each, name)))
            continue;
        if (owner && address != found && !strcmp(owner->name, each->name))
            return 0; /* A second copy, as after dlmopen: only the program's own would do. */
        owner = each;
        found = address;
    }
    return found;
}

/* The end of the page in which a library's code ends. */
static uint64_t padding_in(const struct process *process, const struct mapping *mapping,
                           size_t size) {
    struct object object;
    if (!mapping->executable || !read_object(process, mapping, &object))
        return 0;
    uint64_t start = (mapping->end - size) / 16 * 16;
    for (size_t at = 0; at < object.count; at++) {
        const Elf64_Phdr *segment = &object.segments[at];
        uint64_t from = object.bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && from < mapping->end && from + segment->p_memsz > start)
            return 0;
    }
    return start;
}

uint64_t spare_code(const struct process *process, size_t size) {
    uint64_t found = 0;
    for (size_t at = process->count; at-- && !found;)
        if (is_glibc(&process->mappings[at]))
            found = padding_in(process, &process->mappings[at], size);
    return found;
}
