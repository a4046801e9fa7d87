package compiled

// A Data is a parameter whose data no clause names. Package omprt's Data describes the fields.
type Data struct {
	Param               int
	Name, Reads, Writes string
	Access              Access
	Cause               string
}

// An Access is an omprt.Access, and has the same bits.
type Access uint16

const (
	Adds Access = 1 << iota
	Synchronises
	Awaits
	Reslices
	Grows
	Compares
	Reinterprets
	Replaces
	HostOnly
	Reduced
)
