// Package pluginlayer is the runtime's side of the plugin contract in package rtl.
//
// A [Device] is an open driver, to which it adds memory pools and the pinned allocation
// map. Work on it goes through a [Stream], which packs small copies and stands in for
// the optional interfaces that the driver lacks.
//
// No lock in this package is taken while another is held.
package pluginlayer
