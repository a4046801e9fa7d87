package runner

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// Cases run in workers, which are processes of this same program, so that a case that crashes or
// hangs fails alone. A worker reads a request from each line of its input, and answers with one line on
// its output. That line has a prefix, because drivers may print to the same output.
const (
	workerVariable = "OMPCONFORM_WORKER" // set only in a worker, to the file that its standard error goes to
	answerPrefix   = "ompconform answer: "
	deviceRequest  = "?" // asks for the device's description; any other request is the name of a case
)

// A device describes the device that the cases run on.
type device struct {
	Number int    `json:"number"`
	Plugin string `json:"plugin"`
	rtl.Info
}

// An answer is a worker's reply to one request. Device is set only for deviceRequest.
type answer struct {
	suite.Outcome
	Device device
}

// serveIfWorker returns at once if the process is not a worker. In a worker, it answers requests
// until its input ends, and then exits.
func serveIfWorker() {
	stderr := os.Getenv(workerVariable)
	if stderr == "" {
		return
	}
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		var a answer
		if request := requests.Text(); request != deviceRequest {
			a.Outcome = suite.Run(suite.Find(request), stderr)
		} else if problem := a.Device.find(); problem != "" {
			a.Failures = []string{problem}
		}
		text, _ := json.Marshal(a) // Marshal cannot fail on strings and numbers.
		fmt.Printf("\n%s%s\n", answerPrefix, text)
	}
	if err := target.Default().Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// find fills in d for the default device, or says why the cases cannot run on it.
func (d *device) find() (problem string) {
	// The default runtime would only warn of an unknown plugin, and use another.
	settings, _ := envcfg.Parse(os.LookupEnv)
	if _, err := target.New(target.Config{Config: settings}); err != nil {
		return err.Error()
	}
	r := target.Default()
	chosen, _ := r.DefaultDevice() // If there is none, the plugins say why.
	var reasons []string
	for _, p := range r.Plugins() {
		if slices.Contains(p.Devices, chosen) {
			*d = device{chosen.Num(), p.Name, chosen.Info()}
			return ""
		}
		if p.Reason != nil {
			reasons = append(reasons, fmt.Sprintf("\n\t%s has none: %v", p.Name, p.Reason))
		}
	}
	return fmt.Sprintf("there is no device %d among the %d that were found%s", settings.DefaultDevice, r.NumDevices(), strings.Join(reasons, ""))
}
