package pluginlayer

import (
	"errors"
	"fmt"
)

// DataMapped tells the device that host has a new table entry. It locks host as
// LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS says, and then calls the driver's [rtl.MapListener]. It
// reports whether the entry lies in a pinned range. The caller passes that result on to
// DataUnmapped. After an error nothing is left to undo, and DataUnmapped must not be called.
func (d *Device) DataMapped(host []byte) (pinned bool, err error) {
	if d.pins.mayPin() {
		pinned, err = d.pins.addMapping(host)
	}
	if d.listener == nil || err != nil {
		return pinned, err
	}
	if err := d.listener.DataMapped(host); err != nil {
		if pinned {
			err = errors.Join(err, d.pins.removeMapping(host))
		}
		return false, fmt.Errorf("the plugin has refused the mapping: %w", err)
	}
	return pinned, nil
}

// DataUnmapped tells the device that the table entry of host is being removed. It undoes DataMapped
// in the reverse order, and drops the entry from its pinned range even if the listener fails.
func (d *Device) DataUnmapped(host []byte, pinned bool) error {
	if !pinned && d.listener == nil {
		return nil
	}
	return d.dataUnmapped(host, pinned)
}

// dataUnmapped is a function of its own so that DataUnmapped is small enough to be inlined.
func (d *Device) dataUnmapped(host []byte, pinned bool) (err error) {
	if d.listener != nil {
		err = d.listener.DataUnmapped(host)
		if err != nil {
			err = fmt.Errorf("the plugin has failed to end the mapping: %w", err)
		}
	}
	if pinned {
		err = errors.Join(err, d.pins.removeMapping(host))
	}
	return err
}
