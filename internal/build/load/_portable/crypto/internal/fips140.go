package fips140

// The service indicator belongs to a goroutine, and a kernel's thread is none.

func RecordApproved() {}

func RecordNonApproved() {}
