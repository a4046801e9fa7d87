package runner

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A process is a running worker.
type process struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  chan answer // closed when the worker's standard output ends
	stderr   *os.File
	printed  int64 // the size of stderr when the latest request was sent
	timeout  time.Duration
	log      io.Writer // receives the contents of stderr when the process has ended
}

// start starts a worker, with env added to its environment. timeout is how long each request may
// take.
func start(env []string, timeout time.Duration, log io.Writer) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stderr, err := os.CreateTemp("", "ompconform-*.log")
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(self), answers: make(chan answer, 1), stderr: stderr, timeout: timeout, log: log}
	p.cmd.Env = slices.Concat(os.Environ(), env, []string{workerVariable + "=" + stderr.Name(),
		"OMPGO_GENERIC_IN_PLACE=false",              // so that the cases test real copies
		"GORACE=halt_on_error=1 atexit_sleep_ms=0"}) // so that a data race fails the case in which it occurs
	p.cmd.Stderr = stderr
	var output io.Reader
	p.requests, err = p.cmd.StdinPipe()
	if err == nil {
		output, err = p.cmd.StdoutPipe()
		if err == nil {
			err = p.cmd.Start()
		}
	}
	if err != nil {
		p.closeLog()
		return nil, fmt.Errorf("cannot start a worker: %w", err)
	}
	go p.listen(bufio.NewReader(output))
	return p, nil
}

// listen sends the worker's answers to p.answers, and ignores all its other output.
func (p *process) listen(output *bufio.Reader) {
	defer close(p.answers)
	for {
		line, err := output.ReadString('\n')
		if err != nil {
			return
		}
		var a answer
		if text, ok := strings.CutPrefix(line, answerPrefix); ok && json.Unmarshal([]byte(text), &a) == nil {
			p.answers <- a
		}
	}
}

// ask returns the answer to a request. After an error the process has ended.
func (p *process) ask(request string) (answer, error) {
	if stat, err := p.stderr.Stat(); err == nil {
		p.printed = stat.Size()
	}
	_, _ = fmt.Fprintln(p.requests, request) // If the worker has died, p.answers gets closed.
	select {
	case a, ok := <-p.answers:
		if ok {
			return a, nil
		}
		return a, p.reap("the process ended without an answer")
	case <-time.After(p.timeout):
		if p.cmd.Process.Signal(syscall.SIGQUIT) != nil { // SIGQUIT makes the worker print its stacks.
			_ = p.cmd.Process.Kill()
		}
		return answer{}, p.reap(fmt.Sprintf("it had not ended after %v", p.timeout))
	}
}

// stop closes the worker's input, which makes the worker close its devices and exit, and waits for
// that.
func (p *process) stop() error {
	p.requests.Close()
	return p.reap("")
}

// reap waits for the process to end. It returns an error if the process has failed or problem is not
// empty. The error includes what the process has printed.
func (p *process) reap(problem string) error {
	defer p.closeLog()
	const grace = 20 * time.Second
	defer time.AfterFunc(grace, func() { _ = p.cmd.Process.Kill() }).Stop()
	for range p.answers {
	}
	if err := p.cmd.Wait(); err != nil {
		problem = strings.TrimSpace(fmt.Sprintf("%s (%v)", problem, err))
	}
	if problem == "" {
		return nil
	}
	text, _ := io.ReadAll(io.NewSectionReader(p.stderr, p.printed, math.MaxInt64)) // The problem is reported even without this text.
	return errors.New(strings.TrimSpace(problem + "\n" + shorten(string(text))))
}

// shorten cuts the middle out of a long log. Both ends matter, because a crash message may follow a
// long trace, or precede many goroutine stacks.
func shorten(text string) string {
	const end = 16 << 10
	if len(text) <= 2*end {
		return text
	}
	return fmt.Sprintf("%s\n[%d bytes are left out]\n%s", text[:end], len(text)-2*end, text[len(text)-end:])
}

func (p *process) closeLog() {
	_, _ = io.Copy(p.log, io.NewSectionReader(p.stderr, 0, 1<<62)) // The results are valid even without the log.
	p.stderr.Close()
	os.Remove(p.stderr.Name())
}
