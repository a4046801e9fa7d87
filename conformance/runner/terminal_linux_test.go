package runner

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal returns what ompconform prints on a new pseudo-terminal.
func onTerminal(t *testing.T, term string, args ...string) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("there are no pseudo-terminals: %v", err)
	}
	defer screen.Close()
	must(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", n), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	cmd := command(t, []string{"TERM=" + term}, args...)
	cmd.Stdout = terminal
	must(cmd.Start())
	terminal.Close()
	text, _ := io.ReadAll(screen) // A terminal that is closed ends with an error.
	must(cmd.Wait())
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestProgressOnlyOnATerminal(t *testing.T) {
	args := []string{"-run", "^sample/(passes|two)"}
	const last = "2 passed, 0 failed, 0 skipped\n"
	commandRun{t: t, stdout: onTerminal(t, "xterm", args...)}.prints(")\n[1/2] sample/passes\r\x1b[K[2/2] sample/two\r\x1b[K" + last)
	commandRun{t: t, stdout: onTerminal(t, "dumb", args...)}.prints("plugin generic)\n" + last)
	ompconform(t, []string{"TERM=xterm"}, args...).want(0, "").prints("plugin generic)\n" + last)
}
