package padded

const padding = 64

func Twice(n int) int
