package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// A kind is a kind of finding. The names are in the JSON, and so are fixed.
type kind string

const (
	staleRead        kind = "stale-read"
	swappedReference kind = "stale-reference"
	staleHostRead    kind = "stale-host-read"
	overwrittenWrite kind = "overwritten"
	unwrittenRead    kind = "unwritten-read"
	garbageRead      kind = "unwritten-host-read"
	useAfterFree     kind = "use-after-free"
	doubleFree       kind = "double-free"

	absentUpdate  kind = "absent-update"
	lostWrite     kind = "lost-write"
	undoneWrite   kind = "undone-write"
	unwrittenCopy kind = "unwritten-copy"
	stillMapped   kind = "still-mapped"
)

// escalations gives the error that replaces a note if the host goes on to read the data.
var escalations = map[kind]kind{lostWrite: staleHostRead, unwrittenCopy: garbageRead}

const isError, isNote = "error", "note"

func (k kind) severity() string {
	switch k {
	case absentUpdate, lostWrite, undoneWrite, unwrittenCopy, stillMapped:
		return isNote
	}
	return isError
}

// explain sets the finding's message, and its mend: the change to the source that it suggests.
func (f *finding) explain() {
	data, name := f.Variable+f.Elements, f.section
	say := func(format string, args ...any) { f.Message = fmt.Sprintf(format, args...) }
	mend := func(format string, args ...any) { f.Mend = fmt.Sprintf(format, args...) }
	switch f.Kind {
	case staleRead:
		say("the kernel reads %s, which the host has changed since it was copied to the device", data)
		switch {
		// Update only this field: the others may refer to data that kernels have written.
		case strings.HasPrefix(f.Elements, "."):
			mend("put //omp:target update to(%s) before the kernel", data)
		case f.kernelsWrite && f.Elements != "":
			mend("put //omp:target update to(%s) before the kernel, with the elements that the host changes: "+
				"a copy of all %s would undo the writes of kernels", data, name)
		case f.skippedCopy != nowhere:
			mend("write map(always, to: %s) at %v, where map(to: %[1]s) copies nothing because %[1]s is mapped already", name, f.skippedCopy)
		default:
			mend("put //omp:target update to(%s) before the kernel", name)
		}
	case swappedReference:
		say("the kernel uses %s, which the host has reassigned; on the device it still refers to the old data", data)
		mend("put //omp:target enter data map(always, to: %s) and //omp:target exit data map(release: %[1]s) before the kernel, "+
			"or map the slices and not the struct that holds them", name)
	case staleHostRead:
		say("the kernel writes %s, and the host reads it without a copy back", data)
		mend("%s", f.copyBack())
	case lostWrite:
		say("the kernel's writes to %s are never copied back", data)
		mend("%s; if it is scratch, map(alloc: %s)", f.copyBack(), name)
	case undoneWrite:
		say("the copy to the device undoes a kernel's writes to %s, which were never copied back", data)
		mend("copy only what the host has changed, or put //omp:target update from(%s) after the kernel", name)
	case overwrittenWrite:
		say("the copy back overwrites %s, which the host has changed", data)
		mend("put //omp:target update to(%s) after the host's change", data)
	case unwrittenRead:
		say("the kernel reads %s, which nothing has written on the device", data)
		switch {
		case !f.mapped:
			mend("fill it first, with target.Copy, target.Memset or a kernel")
		case f.isScratch || f.made == observe.EnterData:
			mend("write map(to: %s) at %v", name, f.Mapping)
		default:
			mend("write map(tofrom: %s) at %v", name, f.Mapping)
		}
	case unwrittenCopy, garbageRead:
		say("%s is copied back, though nothing has written it on the device", data)
		if f.Kind == garbageRead {
			f.Message += ", and the host reads it"
		}
		mend("write map(tofrom: %s) at %v, or copy back only what is written", name, f.Mapping)
		if f.made == observe.EnterData {
			mend("write map(to: %s) at %v, or copy back only what is written", name, f.Mapping)
		} else if !f.mapped {
			mend("fill it first, or copy only what is written")
		}
	case absentUpdate:
		say("the update copies nothing, as %s is not mapped", data)
		mend("put //omp:target data map(to: %s) around it and its kernels", name)
		if f.partly {
			say("the update copies nothing, as only a part of %s is mapped", data)
			mend("update only the section that is mapped, or write map(to: %s) at %v", name, f.Mapping)
		}
	case useAfterFree:
		say("%s is used on the device after its memory has been freed", data)
		mend("keep it mapped until here, with //omp:target data map(to: %s)", name)
		if !f.mapped {
			mend("move the Free at %v after the last use", f.Unmapping)
		}
	case doubleFree:
		say("%s is freed twice", data)
		mend("remove this Free, or the one at %v", f.Unmapping)
	case stillMapped:
		say("%s is still mapped at exit", data)
		mend("put //omp:target exit data map(release: %s) after its last use", name)
		if !f.mapped {
			say("%s is still allocated at exit", data)
			mend("call target.Free after its last use")
		}
	}
}

// copyBack returns the mend for a kernel's writes that have not reached the host.
func (f *finding) copyBack() string {
	switch f.ended {
	case "":
		return fmt.Sprintf("put //omp:target update from(%s) before the read", f.section)
	case observe.ExitData:
		return fmt.Sprintf("write map(from: %s) at %v", f.section, f.Unmapping)
	}
	return fmt.Sprintf("write map(tofrom: %s) at %v", f.section, f.Unmapping)
}

// text formats the finding for standard error.
func (f *finding) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v: %s: %s", cmp.Or(f.Construct, f.Access, f.Mapping), f.Severity, f.Message)
	if f.Count > 1 {
		fmt.Fprintf(&b, " (%d times)", f.Count)
	}
	made, ended := "mapped", "unmapped"
	if !f.mapped && f.Kind != absentUpdate {
		made, ended = "allocated", "freed"
	}
	used := "read"
	if f.Kind == useAfterFree {
		used = "used"
	}
	detail := func(what string, at report.Line) {
		if at != nowhere {
			fmt.Fprintf(&b, "\n\t%s at %v", what, at)
		}
	}
	detail(used, f.Access)
	detail(fmt.Sprintf("%s on device %d", made, f.Device), f.Mapping)
	if f.Unmapping != f.Mapping {
		detail(ended, f.Unmapping)
	}
	return b.String() + "\n\tmend: " + f.Mend + "\n"
}
