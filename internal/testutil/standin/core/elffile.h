// A reader for the ELF files of both vendors, which trusts no offset.
#pragma once

#include <elf.h>

#include "core.h"

struct elf {
	const char *bytes;
	size_t size;
	Elf64_Ehdr header;
};

// Each returns false or null for what the file lacks.
bool elf_open(struct elf *e, const void *bytes, size_t size);
const char *elf_bytes(const struct elf *e, uint64_t offset, uint64_t size);
bool elf_section(const struct elf *e, size_t index, Elf64_Shdr *out);
bool elf_section_of_type(const struct elf *e, uint32_t type, Elf64_Shdr *out);
bool elf_segment(const struct elf *e, size_t index, Elf64_Phdr *out);
bool elf_entry(const struct elf *e, const Elf64_Shdr *table, size_t index, void *out, size_t size);
const char *elf_string(const struct elf *e, size_t table, size_t offset);
