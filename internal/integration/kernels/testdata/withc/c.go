package withc

// enum { three = 3 };
// static int seven(void) { return 7; }
import "C"

const three = C.three

var table = [2]C.int{1, 2}

func seven() int { return int(C.seven()) }
