package mix

// seed is changed by assembly, where there is any.
var seed uint64 = 1

func Seed() uint64 { return seed }
