// Loads a code object into device memory.
#include "elffile.h"
#include "rocr.h"

#define MALFORMED HSA_STATUS_ERROR_INVALID_CODE_OBJECT

enum {
	MACHINE = 224,
	OS_ABI = 64,
	ABI_V4 = 2,
	ABI_V5,
	ABI_V6,
	METADATA_NOTE = 32,
	RELOCATION_ABS64 = 3,
	RELOCATION_RELATIVE64 = 13,
	DYNAMIC_STACK_BIT = 11,
};

struct descriptor {
	uint32_t group_size, private_size, kernarg_size;
	char unused[44];
	uint16_t properties;
	char reserved[6];
};

static hsa_status_t load_segments(struct code *c, const struct elf *e) {
	Elf64_Phdr p;
	size_t size = 0;
	for (size_t i = 0; elf_segment(e, i, &p); i++) {
		if (p.p_type != PT_LOAD) continue;
		if (!elf_bytes(e, p.p_offset, p.p_filesz) || p.p_filesz > p.p_memsz || !contains(0, config.memory, p.p_vaddr, p.p_memsz))
			return MALFORMED;
		if (p.p_vaddr + p.p_memsz > size) size = p.p_vaddr + p.p_memsz;
	}
	if (!size) return MALFORMED;
	if (!(c->area = new_area(DEVICE_AREA, size, 0))) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	c->area->owner = c->gpu;
	c->area->gpus = 1u << c->gpu;
	c->area->tag = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
	memset(c->area->bytes, 0, size);
	for (size_t i = 0; elf_segment(e, i, &p); i++)
		if (p.p_type == PT_LOAD) memcpy(c->area->bytes + p.p_vaddr, e->bytes + p.p_offset, p.p_filesz);
	return HSA_STATUS_SUCCESS;
}

static char *loaded(const struct code *c, uint64_t address, size_t size) {
	return contains(0, c->area->size, address, size) ? c->area->bytes + address : NULL;
}

static hsa_status_t relocate(const struct code *c, const struct elf *e) {
	Elf64_Shdr table, symbols;
	Elf64_Rela r;
	if (!elf_section_of_type(e, SHT_RELA, &table)) return HSA_STATUS_SUCCESS;
	for (size_t i = 0; elf_entry(e, &table, i, &r, sizeof r); i++) {
		uint64_t value = c->area->base + r.r_addend;
		if (ELF64_R_TYPE(r.r_info) == RELOCATION_ABS64) {
			Elf64_Sym s;
			if (!elf_section(e, table.sh_link, &symbols) || !elf_entry(e, &symbols, ELF64_R_SYM(r.r_info), &s, sizeof s))
				return MALFORMED;
			if (s.st_shndx == SHN_UNDEF) return HSA_STATUS_ERROR_VARIABLE_UNDEFINED;
			value += s.st_value;
		} else if (ELF64_R_TYPE(r.r_info) != RELOCATION_RELATIVE64) {
			return MALFORMED;
		}
		char *place = loaded(c, r.r_offset, sizeof value);
		if (!place) return MALFORMED;
		memcpy(place, &value, sizeof value);
	}
	return HSA_STATUS_SUCCESS;
}

static bool find_metadata(const struct elf *e, struct kernel *k) {
	Elf64_Shdr notes;
	Elf64_Nhdr note;
	if (!elf_section_of_type(e, SHT_NOTE, &notes)) return false;
	for (uint64_t at = 0; at + sizeof note <= notes.sh_size; at += round_up(note.n_descsz, 4)) {
		memcpy(&note, e->bytes + notes.sh_offset + at, sizeof note);
		at += sizeof note + round_up(note.n_namesz, 4);
		const char *body = elf_bytes(e, notes.sh_offset + at, note.n_descsz);
		if (body && note.n_type == METADATA_NOTE && read_metadata(body, note.n_descsz, k->symbol, &k->metadata)) return true;
	}
	return false;
}

static hsa_status_t add_kernel(struct code *c, const struct elf *e, const char *symbol, uint64_t address) {
	const struct descriptor *d = (struct descriptor *)loaded(c, address, sizeof *d);
	if (!d || address % sizeof *d) return MALFORMED;
	struct kernel *k = APPEND(c->kernels, c->kernel_count);
	*k = (struct kernel){
		.name = strndup(symbol, strlen(symbol) - strlen(".kd")),
		.symbol = strdup(symbol),
		.object = c->area->base + address,
		.group_size = d->group_size,
		.private_size = d->private_size,
		.kernarg_size = d->kernarg_size,
		.dynamic_stack = d->properties >> DYNAMIC_STACK_BIT & 1,
	};
	if (!find_metadata(e, k)) return MALFORMED;
	for (size_t i = 0; i < k->metadata.arg_count; i++)
		if (!contains(0, k->kernarg_size, k->metadata.args[i].offset, k->metadata.args[i].size)) return MALFORMED;
	return HSA_STATUS_SUCCESS;
}

static hsa_status_t load_symbols(struct code *c, const struct elf *e) {
	Elf64_Shdr table;
	Elf64_Sym s;
	if (!elf_section_of_type(e, SHT_SYMTAB, &table) && !elf_section_of_type(e, SHT_DYNSYM, &table)) return MALFORMED;
	for (size_t i = 0; elf_entry(e, &table, i, &s, sizeof s); i++) {
		if (ELF64_ST_TYPE(s.st_info) != STT_OBJECT || s.st_shndx == SHN_UNDEF) continue;
		const char *name = elf_string(e, table.sh_link, s.st_name);
		if (!name || !loaded(c, s.st_value, s.st_size)) return MALFORMED;
		bool exported = ELF64_ST_BIND(s.st_info) != STB_LOCAL;
		const char *suffix = strrchr(name, '.');
		if (exported && suffix && !strcmp(suffix, ".kd")) TRY(add_kernel(c, e, name, s.st_value));
		else
			*APPEND(c->variables, c->variable_count) =
				(struct variable){strdup(name), c->area->base + s.st_value, s.st_size, exported};
	}
	return HSA_STATUS_SUCCESS;
}

hsa_status_t load_code(struct code *c, const void *image, size_t size) {
	struct elf e;
	if (!elf_open(&e, image, size) || e.header.e_machine != MACHINE || e.header.e_type != ET_DYN) return MALFORMED;
	int version = e.header.e_ident[EI_ABIVERSION];
	if (e.header.e_ident[EI_OSABI] != OS_ABI || version < ABI_V4 || version > (config.old ? ABI_V5 : ABI_V6)) return MALFORMED;
	TRY(check_target(e.header.e_flags));
	TRY(load_segments(c, &e));
	TRY(relocate(c, &e));
	return load_symbols(c, &e);
}

void unload_code(struct code *c) {
	for (size_t i = 0; i < c->kernel_count; i++) {
		free(c->kernels[i].name);
		free(c->kernels[i].symbol);
		free(c->kernels[i].metadata.args);
	}
	for (size_t i = 0; i < c->variable_count; i++) free(c->variables[i].name);
	free(c->kernels);
	free(c->variables);
	if (c->area) free_area(c->area);
	*c = (struct code){0};
}
