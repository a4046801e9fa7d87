#include "elffile.h"

const char *elf_bytes(const struct elf *e, uint64_t offset, uint64_t size) {
	return contains(0, e->size, offset, size) ? e->bytes + offset : NULL;
}

static bool read_at(const struct elf *e, uint64_t offset, void *out, size_t size) {
	const char *p = elf_bytes(e, offset, size);
	return p && memcpy(out, p, size);
}

bool elf_open(struct elf *e, const void *bytes, size_t size) {
	*e = (struct elf){.bytes = bytes, .size = size};
	Elf64_Ehdr *h = &e->header;
	if (!read_at(e, 0, h, sizeof *h) || memcmp(h->e_ident, ELFMAG, SELFMAG) || h->e_ident[EI_CLASS] != ELFCLASS64) return false;
	for (size_t i = 0; i < h->e_shnum; i++) {
		Elf64_Shdr s;
		if (!elf_section(e, i, &s) || (s.sh_type != SHT_NOBITS && !elf_bytes(e, s.sh_offset, s.sh_size))) return false;
	}
	return elf_bytes(e, h->e_phoff, h->e_phnum * sizeof(Elf64_Phdr));
}

bool elf_section(const struct elf *e, size_t index, Elf64_Shdr *out) {
	return index < e->header.e_shnum && read_at(e, e->header.e_shoff + index * sizeof *out, out, sizeof *out);
}

bool elf_section_of_type(const struct elf *e, uint32_t type, Elf64_Shdr *out) {
	for (size_t i = 0; elf_section(e, i, out); i++)
		if (out->sh_type == type) return true;
	return false;
}

bool elf_segment(const struct elf *e, size_t index, Elf64_Phdr *out) {
	return index < e->header.e_phnum && read_at(e, e->header.e_phoff + index * sizeof *out, out, sizeof *out);
}

bool elf_entry(const struct elf *e, const Elf64_Shdr *table, size_t index, void *out, size_t size) {
	return index < table->sh_size / size && read_at(e, table->sh_offset + index * size, out, size);
}

const char *elf_string(const struct elf *e, size_t table, size_t offset) {
	Elf64_Shdr s;
	if (!elf_section(e, table, &s) || s.sh_type != SHT_STRTAB || offset >= s.sh_size) return NULL;
	const char *p = e->bytes + s.sh_offset + offset;
	return memchr(p, 0, s.sh_size - offset) ? p : NULL;
}
