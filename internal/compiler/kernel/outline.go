package kernel

// Clang's time grows with the square of a function's size. These limits keep it about proportional to the source.
// They are in the units of [ir.Func.Weight].
const (
	// maxWeight is the weight above which a function is split, and partWeight that of its parts.
	maxWeight, partWeight = 6000, 1500
	// maxVectorisedWeight is the weight above which a kernel stays scalar, because vectorised code cannot be split.
	maxVectorisedWeight = 12_000
)

// outline splits the compilation's long scalar functions.
func (c *compilation) outline() {
	for i, f := range c.funcs {
		if c.vectorised && i < c.numRoots || f.Weight() <= maxWeight {
			continue
		}
		for _, part := range f.Outline(partWeight) {
			c.add(part)
			part.Simplify()
		}
		f.Simplify()
	}
}
