package translate

// accessFields returns the fields Access and Cause of the omprt.Data for a capture of the kernel
// r, each after a comma.
func (f *file) accessFields(r *region, c *capture) string {
	if c.isReducedNumber() {
		return ", Access: " + f.rt("Reduced")
	}
	return ""
}
