// Package implicit gives a kernel the data for which the user has written no clause, so that the
// directive does not change what a race-free program does. That is the rule of
// docs/serial-rule.md.
//
// A root is one such parameter or package variable. An object is a piece of memory that a root
// reaches. Objects that overlap form a block, and each block has one location in the launch:
//
//   - In place. A CPU device uses the host's memory if the kernel only reads it, if the kernel
//     cannot panic, or if its writes can be undone.
//   - A copy of the launch's own. It is read from the host at the launch, no other construct can
//     find it, and only the bytes that the kernel has changed go back.
//   - An entry of the table, if the block is present or overlaps the data of a written clause.
//
// Start at set.go, which has the steps of a launch. walk.go finds the objects, block.go groups
// them, and place.go decides where they go. copyin.go and copyback.go move them, and undo.go
// restores what was used in place. survey.go finds the dynamic types of interface values beforehand.
//
// Other goroutines may be writing any byte that the kernel does not really access. So this package
// hides its reads of the host's memory from the race detector, writes only what the kernel wrote,
// and survives a reference that turns out to be garbage.
package implicit
