package rand

// These leave out the cases for the package's shared source, which no kernel can have.

func (r *Rand) Seed(seed int64) {
	r.src.Seed(seed)
	r.readPos = 0
}

func (r *Rand) Read(p []byte) (n int, err error) { return read(p, r.src, &r.readVal, &r.readPos) }
