package target_test

import (
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

// Under the plain go command, a file with directives is one thread of one team on the host.
func TestSerialAnswers(t *testing.T) {
	r := onGeneric(t)
	same(r, "team and thread", []int{target.TeamNum(), target.ThreadNum()}, []int{0, 0})
	same(r, "teams, threads and their limit",
		[]int{target.NumTeams(), target.NumThreads(), target.TeamThreadLimit()}, []int{1, 1, 1})
	d, err := target.Default().Device(target.DeviceNum())
	r.ok(err)
	same(r, "on the host", []bool{target.IsInitialDevice(), d.IsHost()}, []bool{true, true})
}
