// Reads a cubin: its architecture, variables and kernels. NVIDIA documents none of
// this; the layouts are those that ptxas 12.9 writes.
#include "driver.h"
#include "elffile.h"

enum { MACHINE = 190, KERNEL_BIT = 0x10, FIRST_NEW_ABI = 8 };

// The records in a kernel's .nv.info section.
enum { WITH_BODY = 4, MAX_THREADS_RECORD = 0x05, REQUIRED_THREADS_RECORD = 0x10, PARAMETER_RECORD = 0x17 };

struct record {
	uint8_t format, kind;
	uint16_t size;
};

struct parameter_record {
	uint32_t index;
	uint16_t ordinal, offset;
	uint32_t flags : 18, size : 14;
};

static bool find_section(const struct elf *e, const char *prefix, const char *kernel, Elf64_Shdr *out) {
	for (size_t i = 0; elf_section(e, i, out); i++) {
		const char *name = elf_string(e, e->header.e_shstrndx, out->sh_name);
		if (name && !strncmp(name, prefix, strlen(prefix)) && !strcmp(name + strlen(prefix), kernel)) return true;
	}
	return false;
}

static bool read_record(struct kernel *k, struct record r, const char *body) {
	struct parameter_record p;
	uint32_t threads[3];
	if (r.kind == PARAMETER_RECORD && r.size == sizeof p) {
		memcpy(&p, body, sizeof p);
		while (k->parameter_count <= p.ordinal) (void)APPEND(k->parameters, k->parameter_count);
		k->parameters[p.ordinal] = (struct parameter){p.offset, p.size};
		if ((uint32_t)p.offset + p.size > k->args_size) k->args_size = p.offset + p.size;
	} else if ((r.kind == MAX_THREADS_RECORD || r.kind == REQUIRED_THREADS_RECORD) && r.size == sizeof threads) {
		memcpy(threads, body, sizeof threads);
		k->max_threads = threads[0] * threads[1] * threads[2];
	}
	return k->args_size <= MAX_ARGS && k->max_threads <= MAX_THREADS;
}

static bool read_kernel(const struct elf *e, struct kernel *k) {
	Elf64_Shdr s;
	if (find_section(e, ".nv.shared.", k->name, &s)) k->static_shared = s.sh_size;
	if (k->static_shared > DEFAULT_SHARED || !find_section(e, ".nv.info.", k->name, &s) || s.sh_type == SHT_NOBITS) return false;
	struct record r;
	for (size_t at = 0; at + sizeof r <= s.sh_size;) {
		memcpy(&r, e->bytes + s.sh_offset + at, sizeof r);
		at += sizeof r;
		if (r.format != WITH_BODY) continue;
		if (r.size > s.sh_size - at || !read_record(k, r, e->bytes + s.sh_offset + at)) return false;
		at += r.size;
	}
	return true;
}

static CUresult read_variable(struct module *m, const struct elf *e, const Elf64_Sym *symbol, const char *name) {
	Elf64_Shdr s;
	if (!elf_section(e, symbol->st_shndx, &s)) return CUDA_ERROR_INVALID_IMAGE;
	const char *section = elf_string(e, e->header.e_shstrndx, s.sh_name);
	if (!section || (!strstr(section, ".nv.global") && !strstr(section, ".nv.constant"))) return CUDA_SUCCESS;
	if (!contains(0, s.sh_size, symbol->st_value, symbol->st_size)) return CUDA_ERROR_INVALID_IMAGE;
	char *bytes = add_variable(m, name, strlen(name), symbol->st_size);
	if (!bytes) return CUDA_ERROR_OUT_OF_MEMORY;
	if (s.sh_type != SHT_NOBITS) memcpy(bytes, e->bytes + s.sh_offset + symbol->st_value, symbol->st_size);
	return CUDA_SUCCESS;
}

CUresult load_cubin(struct module *m, const void *image) {
	// The driver is given no length, and believes the header.
	Elf64_Ehdr h;
	memcpy(&h, image, sizeof h);
	size_t sections = h.e_shoff + h.e_shnum * sizeof(Elf64_Shdr), segments = h.e_phoff + h.e_phnum * sizeof(Elf64_Phdr);
	size_t size = sections > segments ? sections : segments;
	if (h.e_machine != MACHINE) return CUDA_ERROR_INVALID_IMAGE;
	if (!pages_mapped((uintptr_t)image, size)) return REFUSE(CUDA_ERROR_INVALID_IMAGE, "the cubin is cut short");
	struct elf e;
	Elf64_Shdr table;
	if (!elf_open(&e, image, size) || !elf_section_of_type(&e, SHT_SYMTAB, &table)) return CUDA_ERROR_INVALID_IMAGE;
	int arch = h.e_flags >> (h.e_ident[EI_ABIVERSION] >= FIRST_NEW_ABI ? 8 : 0) & 0xff;
	if (arch / 10 != config.arch / 10 || arch > config.arch) return CUDA_ERROR_NO_BINARY_FOR_GPU;

	Elf64_Sym s;
	for (size_t i = 0; elf_entry(&e, &table, i, &s, sizeof s); i++) {
		const char *name = elf_string(&e, table.sh_link, s.st_name);
		if (!name) return CUDA_ERROR_INVALID_IMAGE;
		if (s.st_shndx == SHN_UNDEF) continue;
		if (ELF64_ST_TYPE(s.st_info) == STT_OBJECT) TRY(read_variable(m, &e, &s, name));
		if (ELF64_ST_TYPE(s.st_info) == STT_FUNC && s.st_other & KERNEL_BIT &&
			!read_kernel(&e, add_kernel(m, name, strlen(name))))
			return CUDA_ERROR_INVALID_IMAGE;
	}
	return CUDA_SUCCESS;
}
