package beyond

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// Go cannot fork, but os/exec does on most systems. Pages that a fork had made
// copy-on-write would leave a device's locks on stale memory.
func init() {
	addInEachMode(suite.Case{
		Variant: childCase, Needs: suite.Locks,
		About: "A child that is started while data is mapped and locked uses the device and ends, and the parent goes on.",
	}, childProcess)
}

const (
	childCase     = "program/fork_child"
	childVariable = "OMPCONFORM_CHILD"
	childSays     = "the child has used the device"
)

func childProcess(t *suite.T, mode envcfg.LockMode) {
	mapped, locked := suite.Iota[int32](5000), suite.Iota[int32](5000)
	_, err := target.Lock(t.Dev, locked)
	t.Must(err)
	region, err := t.Dev.Data(target.Slice(target.ToFrom, mapped), target.Slice(target.ToFrom, locked))
	t.Must(err)

	inChild := os.Getenv(childVariable) != ""
	if !inChild {
		// The child is a worker like this one, which takes the names of cases on its input.
		self, err := os.Executable()
		t.Must(err)
		child := exec.Command(self)
		child.Env, child.Stdin = append(os.Environ(), childVariable+"=1"), strings.NewReader(childCase+":"+mode.String())
		output, err := child.CombinedOutput()
		t.Text(string(output)).Has(childSays)
		t.Is("the child's end", err, nil)
	}

	wantPin(t, "the mapped buffer", mapped, mappedIn(mode))
	wantPin(t, "the locked buffer", locked, uses{true, 1, 1})
	right := true
	for _, s := range [][]int32{mapped, locked} {
		right = t.True("the device has kept its copy", slices.Equal(suite.Peek(t, s), s)) && right
		slices.Reverse(s)
		t.Must(t.Dev.Update(target.Slice(target.To, s)))
		right = t.True("the device sees the host's new values", slices.Equal(suite.Peek(t, s), s)) && right
		suite.Poke(t, s, suite.Iota[int32](len(s)))
	}
	t.Must(region.End())
	t.Must(target.Unlock(t.Dev, locked))
	want := suite.Iota[int32](len(mapped))
	if t.True("the host sees the device's", slices.Equal(mapped, want) && slices.Equal(locked, want)) && right && inChild {
		os.Stdout.WriteString(childSays + "\n")
	}
}
