// Package rtl is the contract that a kind of device fulfils, and the helpers that
// plugins share.
//
// A plugin implements [Plugin], [Driver] and [Queue], adds whichever optional interfaces
// its hardware is good at, and calls [Register]. The runtime adds the rest: memory pools,
// the pinned allocation map, the packing of small copies, and a fallback for each optional
// interface. Package conformance checks a plugin against the contract.
//
// A plugin for a GPU can leave the hard parts of host memory to a [LockTable] and a
// [TransferPolicy]. One that runs Go code has [Launch.RunOnHost].
//
// No interface here will gain a method. A new ability comes as a new optional interface.
package rtl
