package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/rtl"
)

// A message is a result that a step sends to its parent process, as one line of
// its output.
type message struct {
	Devices     []rtl.Info   `json:",omitempty"`
	Reason      string       `json:",omitempty"` // why there are no devices, or why the step was skipped
	Measurement *measurement `json:",omitempty"`
}

const messagePrefix = "ompcheck-result "

func (m message) send() error {
	text, err := json.Marshal(m)
	if err == nil {
		_, err = fmt.Printf("%s%s\n", messagePrefix, text)
	}
	return err
}

// An outcome is the result of a step's process.
type outcome struct {
	err      error
	took     time.Duration
	messages []message
	output   []string // the lines of output that are not messages
}

// execute runs a command for at most the budget. It returns on time even if the
// process is stuck in the driver and cannot be killed. For that reason the
// output goes to a file, since reading a pipe would wait for the process.
func execute(ctx context.Context, budget time.Duration, env, command []string) *outcome {
	if budget <= 0 {
		return &outcome{err: errors.New("no time was left")}
	}
	log, err := os.CreateTemp("", "ompcheck-*.log")
	if err != nil {
		return &outcome{err: err}
	}
	defer os.Remove(log.Name())
	defer log.Close()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = log, log
	began := time.Now()
	kill, err := startGroup(cmd)
	if err != nil {
		return &outcome{err: err}
	}
	o := new(outcome)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case o.err = <-ended:
	case <-time.After(budget):
		kill()
		o.err = fmt.Errorf("stopped after its budget of %v", budget.Round(time.Millisecond))
	case <-ctx.Done():
		kill()
		o.err = errors.New("interrupted")
	}
	o.took = time.Since(began)

	text, err := os.ReadFile(log.Name())
	o.err = errors.Join(o.err, err)
	for line := range strings.Lines(string(text)) {
		var m message
		if rest, ok := strings.CutPrefix(line, messagePrefix); ok && json.Unmarshal([]byte(rest), &m) == nil {
			o.messages = append(o.messages, m)
		} else {
			o.output = append(o.output, strings.TrimRight(line, "\n"))
		}
	}
	return o
}
