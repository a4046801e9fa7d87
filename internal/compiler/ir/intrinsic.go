package ir

import "github.com/omptarget-go/omptarget/internal/compiler/intrinsic"

// An intrinsicInfo describes the IR values that stand for calls of one intrinsic. Such a value has the
// intrinsic's ID as its Aux.
type intrinsicInfo struct {
	op      Op
	args    []Type
	results []Type // the type of each result, or just Void; a call becomes one IR value for each
	emitted bool   // package emit can write the value as C; if not, a pass must remove the value first
}

var intrinsics = map[intrinsic.ID]intrinsicInfo{
	intrinsic.OnGPU:      {Setting, nil, []Type{Bool}, false},
	intrinsic.Forks:      {Setting, nil, []Type{Bool}, false},
	intrinsic.Vectorised: {Setting, nil, []Type{Bool}, false},
	intrinsic.IsFallback: {Setting, nil, []Type{Bool}, false},

	intrinsic.Lanes:           {Machine, nil, []Type{I64}, true},
	intrinsic.Lane:            {Machine, nil, []Type{I64}, true},
	intrinsic.Launch:          {Machine, nil, []Type{Ptr}, false},
	intrinsic.Params:          {Machine, nil, []Type{Ptr}, false},
	intrinsic.Host:            {Machine, nil, []Type{Ptr}, true},
	intrinsic.Arena:           {Machine, nil, []Type{Ptr}, true},
	intrinsic.TeamMemory:      {Machine, nil, []Type{Ptr}, true},
	intrinsic.HardwareThread:  {Machine, nil, []Type{I64}, true},
	intrinsic.HardwareThreads: {Machine, nil, []Type{I64}, true},
	intrinsic.HardwareTeam:    {Machine, nil, []Type{I64}, true},
	intrinsic.HardwareTeams:   {Machine, nil, []Type{I64}, true},

	intrinsic.LockIndex: {Lookup, []Type{Ptr, I64}, []Type{I64}, false},
	intrinsic.LockWord:  {Lookup, []Type{Ptr, I64}, []Type{Ptr}, false},
	intrinsic.Variable:  {Lookup, []Type{Ptr, Bool}, []Type{Ptr, I64}, false},

	intrinsic.MayVectorise: {Runtime, nil, []Type{Void}, false},
	intrinsic.Defers:       {Runtime, nil, []Type{Void}, false},
	intrinsic.UsesThreadID: {Runtime, nil, []Type{Void}, false},
	intrinsic.StartsRegion: {Runtime, []Type{I64}, []Type{Void}, false},
	intrinsic.SharedFrame:  {Runtime, []Type{Ptr}, []Type{I64}, false},
	intrinsic.ReserveArena: {Runtime, []Type{I64}, []Type{Void}, false},

	intrinsic.FallBack: {Runtime, nil, []Type{Void}, true},
	intrinsic.CallHost: {Runtime, []Type{I64, I64, I64}, []Type{I64}, true},
	intrinsic.Barrier:  {Runtime, nil, []Type{Void}, true},
	intrinsic.AnyLane:  {Runtime, []Type{Bool}, []Type{Bool}, true},
	intrinsic.Clock:    {Runtime, nil, []Type{I32}, true},
	intrinsic.Cold:     {Runtime, nil, []Type{Void}, true},

	intrinsic.Abort:        {Runtime, nil, []Type{Void}, true},
	intrinsic.Rethrow:      {Runtime, nil, []Type{Void}, true},
	intrinsic.IsFatal:      {Runtime, nil, []Type{Bool}, true},
	intrinsic.SavePanic:    {Runtime, []Type{Ptr}, []Type{Void}, true},
	intrinsic.RestorePanic: {Runtime, []Type{Ptr}, []Type{Void}, true},
}

// OpOf returns the operation of the values that have id as their Aux. ok is false for an intrinsic that is
// lowered to ordinary operations.
func OpOf(id intrinsic.ID) (op Op, ok bool) {
	info, ok := intrinsics[id]
	return info.op, ok
}
