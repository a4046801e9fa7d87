package observe

import (
	"os"
	"strconv"
	"strings"
)

// FileName returns the name of a tool's file, in which %p stands for the process's ID.
func FileName(setting string) string {
	return strings.ReplaceAll(setting, "%p", strconv.Itoa(os.Getpid()))
}
