package directive

import "slices"

// admit reports whether the directive may have a clause of this kind. If so it
// records the clause in p.seen, and otherwise it reports an error.
func (p *parser) admit(kind ClauseKind, name tokenTree) bool {
	spec, constructs := clauseSpecs[kind], p.d.Constructs
	_, repeated := p.seen[kind]
	switch {
	case kind == NoWait && constructs == Taskwait:
		p.errorf(name.start, `clause %s is not supported on "taskwait"`, quote(name.text))
	// nowait cannot remove the barrier that ends a parallel region.
	case !p.takes(spec.on), kind == NoWait && constructs.Has(Parallel) && !constructs.Has(Target):
		p.errorf(name.start, "clause %s is not allowed on %s", quote(name.text), quote(constructs.String()))
	case repeated && !spec.repeats:
		p.errorf(name.start, "clause %s is given twice", quote(name.text))
	default:
		if !repeated {
			p.seen[kind] = name
		}
		return true
	}
	return false
}

// checkOverlap reports an if or defaultmap clause that covers what an earlier one does.
func (p *parser) checkOverlap(c *Clause, name tokenTree) {
	if c.Kind != If && c.Kind != DefaultMap || p.d.Constructs == 0 {
		return
	}
	scope := func(c *Clause) string { return c.Applies.String() + c.Category } // "" means that the clause covers everything
	for _, earlier := range p.d.Clauses {
		if earlier.Kind != c.Kind {
			continue
		}
		switch a, b := scope(earlier), scope(c); {
		case a == "" && b == "":
			p.errorf(name.start, "clause %s is given twice", quote(name.text))
			return
		case a == "" || b == "" || a == b:
			p.errorf(name.start, "clause %s is given twice for %s", quote(name.text), quote(max(a, b)))
			return
		}
	}
}

// conflicts lists the clauses that exclude each other. Each pair is listed once.
var conflicts = []struct {
	kind   ClauseKind
	others []ClauseKind
}{
	{Read, []ClauseKind{Write, UpdateKind, Capture, Compare, "release"}},
	{Write, []ClauseKind{UpdateKind, Capture, Compare, "acquire"}},
	{"seq_cst", []ClauseKind{"acq_rel", "acquire", "release", "relaxed"}},
	{"acq_rel", []ClauseKind{"acquire", "release", "relaxed"}},
	{"acquire", []ClauseKind{"release", "relaxed"}},
	{"release", []ClauseKind{"relaxed"}},
	{Full, []ClauseKind{Partial}},
}

// checkConflicts reports the pairs of clauses that conflicts forbids.
func (p *parser) checkConflicts() {
	for _, conflict := range conflicts {
		for _, other := range conflict.others {
			first, hasFirst := p.seen[conflict.kind]
			second, hasSecond := p.seen[other]
			if !hasFirst || !hasSecond {
				continue
			}
			if second.start < first.start {
				first, second = second, first
			}
			p.errorf(second.start, "clause %s conflicts with %s", quote(second.text), quote(first.text))
		}
	}
}

// checkScan reports the constructs and clauses that cannot go with a scan.
func (p *parser) checkScan() {
	if second, ok := p.seen[Exclusive]; ok && p.d.Find(Inclusive) != nil {
		p.errorf(second.start, `clause %s conflicts with "inclusive"`, quote(second.text))
	}
	i := slices.IndexFunc(p.d.Clauses, func(c *Clause) bool { return c.Kind == Reduction && c.Type == InScan })
	if i < 0 {
		return
	}
	if !p.takes(Loops) {
		p.finder.errorf(p.d.Clauses[i].Pos, `reduction(inscan) needs a loop construct such as "for", which %s lacks`, quote(p.d.Constructs.String()))
	}
	for _, kind := range []ClauseKind{Schedule, DistSchedule} {
		if name, ok := p.seen[kind]; ok {
			p.errorf(name.start, "clause %s conflicts with reduction(inscan), which divides the loop in its own way", quote(name.text))
		}
	}
}

// checkSharing reports a variable that two clauses give conflicting
// data-sharing attributes, such as private and shared.
func (p *parser) checkSharing() {
	exclusive := []ClauseKind{Private, FirstPrivate, LastPrivate, Shared, Reduction, IsDevicePtr, HasDeviceAddr, UseDevicePtr, UseDeviceAddr, Enter, Link}
	listed := map[string][]ClauseKind{}
	for _, c := range p.d.Clauses {
		if c.Kind != Map && !slices.Contains(exclusive, c.Kind) {
			continue
		}
		for _, item := range c.Items {
			earlier := listed[item.Text]
			if i := slices.IndexFunc(earlier, func(k ClauseKind) bool { return !p.compatible(k, c.Kind) }); i >= 0 {
				p.finder.errorf(item.Pos, "%s is already listed in %s", quote(item.Text), earlier[i])
			} else if !slices.Contains(earlier, c.Kind) {
				listed[item.Text] = append(earlier, c.Kind)
			}
		}
	}
}

// compatible reports whether one variable may be in clauses of both kinds.
func (p *parser) compatible(a, b ClauseKind) bool {
	either := func(kind ClauseKind) bool { return a == kind || b == kind }
	if either(Map) {
		// In a combined construct, map applies to target and the private copies
		// belong to an inner construct, so the two do not conflict.
		return p.d.Constructs != Target || !either(Private) && !either(FirstPrivate)
	}
	if either(HasDeviceAddr) || either(IsDevicePtr) {
		return either(Shared) || either(Reduction)
	}
	return either(FirstPrivate) && either(LastPrivate)
}

// requiredClauses lists, for each construct that does nothing by itself, the
// clauses of which it needs at least one.
var requiredClauses = map[Set][]string{
	TargetData:    {"map", "use_device_ptr", "use_device_addr"},
	EnterData:     {"map"},
	ExitData:      {"map"},
	Update:        {"to", "from"},
	Scan:          {"inclusive", "exclusive"},
	Tile:          {"sizes"},
	DeclareMapper: {"map"},
	Requires:      {"unified_address", "unified_shared_memory", "dynamic_allocators", "atomic_default_mem_order"},
}

func (p *parser) checkRequired() {
	required := requiredClauses[p.d.Constructs]
	for _, kind := range required {
		if _, ok := p.seen[ClauseKind(kind)]; ok {
			return
		}
	}
	if required != nil {
		p.errorf(p.start, "%s needs a clause: %s", quote(p.d.Constructs.String()), oneOf(required))
	}
}
