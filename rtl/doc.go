// Package rtl is the contract that a kind of device fulfils, and the helpers that
// plugins share. The name is LLVM's, for "runtime library". Read contract.go first.
//
// A plugin implements [Plugin], [Driver] and [Queue], adds whichever optional interfaces
// its hardware is good at, and calls [Register]. The runtime adds the rest: memory pools,
// the pinned allocation map, the batching of small copies, and a fallback for each optional
// interface. A [MapListener] is told when host memory is mapped and unmapped. Package
// conformance checks a plugin against the contract.
//
// A plugin for a GPU can leave the hard parts of host memory to a [LockTable] and a
// [TransferPolicy]. A plugin that runs Go code can call [Launch.RunOnHost].
//
// These terms are used throughout:
//
//   - Host memory is pinned, or locked, if its pages stay in place so that a device can copy
//     them directly. All other host memory is pageable.
//   - A copy is staged if it goes through a pinned buffer, which the host fills or empties.
//   - The application is the program when it calls the vendor's library itself, as it may to pin memory.
//
// No interface here will gain a method. A new ability comes as a new optional interface.
package rtl
