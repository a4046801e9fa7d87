package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"

	_ "github.com/omptarget-go/omptarget/plugins/amdgpu"
	_ "github.com/omptarget-go/omptarget/plugins/cuda"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

func devicesCommand() command {
	return command{
		name:      "devices",
		arguments: "[-json]",
		summary:   "list the devices that programs can use",
		doc: `Devices lists the devices that a program would find in this environment, without
opening any, and marks the default one. It says why a plugin found none, and
when the default device is the host or cannot be used. None of these is a
failure of the command.

With -json it prints an object with the lists "devices" and "plugins", and
"defaultDevice". Memory is in bytes.`,
		run: runDevices,
	}
}

type devicesReport struct {
	Devices []deviceReport `json:"devices"`
	Plugins []pluginReport `json:"plugins"`
	Default defaultReport  `json:"defaultDevice"`
}

type deviceReport struct {
	Number  int    `json:"number"`
	Plugin  string `json:"plugin"`
	Default bool   `json:"default"`
	rtl.Info
}

type pluginReport struct {
	Name    string `json:"name"`
	Devices []int  `json:"devices"`
	Reason  string `json:"reason,omitempty"` // why the plugin has no devices
}

// A defaultReport describes the default device. It has either a number or an
// error.
type defaultReport struct {
	Number *int   `json:"number,omitempty"`
	Host   bool   `json:"host"`
	Error  string `json:"error,omitempty"`
}

func runDevices(stdout io.Writer, args []string) error {
	var flags flag.FlagSet
	asJSON := flags.Bool("json", false, "")
	if err := parseFlags(&flags, args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return usageError(fmt.Sprintf("unexpected argument %q", flags.Arg(0)))
	}
	return writeReport(stdout, surveyDevices(target.Default()), *asJSON)
}

func surveyDevices(runtime *target.Runtime) devicesReport {
	r := devicesReport{Devices: []deviceReport{}, Plugins: []pluginReport{}}
	chosen, err := runtime.DefaultDevice()
	if located, ok := errors.AsType[*target.Error](err); ok {
		err = located.Err // Drop the source position, which would only name this function.
	}
	if err != nil {
		r.Default.Error = err.Error()
	} else {
		r.Default = defaultReport{Number: new(chosen.Num()), Host: chosen.IsHost()}
	}
	for _, status := range runtime.Plugins() {
		plugin := pluginReport{Name: status.Name, Devices: []int{}}
		if status.Reason != nil {
			plugin.Reason = status.Reason.Error()
		}
		for _, d := range status.Devices {
			plugin.Devices = append(plugin.Devices, d.Num())
			r.Devices = append(r.Devices, deviceReport{d.Num(), status.Name, d == chosen, d.Info()})
		}
		r.Plugins = append(r.Plugins, plugin)
	}
	return r
}

func (r devicesReport) String() string { return paragraphs(r.table(), r.notes()) }

func (r devicesReport) table() string {
	if len(r.Devices) == 0 {
		return ""
	}
	rows := [][]string{{"DEVICE", "PLUGIN", "NAME", "ARCH", "UID", "CORES", "MEMORY"}}
	for _, d := range r.Devices {
		number := strconv.Itoa(d.Number)
		if d.Default {
			number += " (default)"
		}
		rows = append(rows, []string{number, d.Plugin, d.Name, d.Arch, d.UID, strconv.Itoa(d.Cores), d.Memory.String()})
	}
	return formatTable(rows)
}

func (r devicesReport) notes() (text string) {
	for _, p := range r.Plugins {
		if len(p.Devices) == 0 {
			text += fmt.Sprintf("Plugin %s has no devices: %s\n", p.Name, p.Reason)
		}
	}
	switch {
	case r.Default.Error != "":
		text += "Constructs without a device clause will fail: " + r.Default.Error + "\n"
	case r.Default.Host:
		text += "The default device is the host.\n"
	}
	return text
}
