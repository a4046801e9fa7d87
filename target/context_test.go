package target_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/omptarget-go/omptarget/target"
)

// A context that ends during a kernel fails the launch, also if no thread is left to notice.
func TestContextEndsAKernel(t *testing.T) {
	type params struct{ sum *int }
	host := target.Default().Host()
	for _, polls := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		kernel := target.NewKernel("ends", func(thread *target.Thread, p *params) {
			target.Reduce(thread, p.sum, 1, target.Sum)
			if thread.ThreadNum() == 0 {
				cancel()
				for polls {
					thread.Poll()
				}
			}
			thread.Barrier()
		})
		sum := 0
		err := kernel.Launch(host, params{&sum}, target.If(false), target.Threads(3), target.Context(ctx))
		if !errors.Is(err, context.Canceled) || sum != 0 {
			t.Errorf("polls=%v: got the sum %d and %v, want 0 and the context's error", polls, sum, err)
		}
	}
}

// A context of an unknown type is watched by a goroutine. A bubble fails if one is left blocked.
func TestContextLeavesNoGoroutine(t *testing.T) {
	host := target.Default().Host()
	synctest.Test(t, func(t *testing.T) {
		kernel := target.NewKernel("empty", func(*target.Thread, *int) {})
		ctx := unending{context.Background(), make(chan struct{})}
		if err := kernel.Launch(host, 0, target.If(false), target.Context(ctx)); err != nil {
			t.Error(err)
		}
	})
}

type unending struct {
	context.Context
	done chan struct{}
}

func (c unending) Done() <-chan struct{} { return c.done }

func TestMisplacedContextAndStoreError(t *testing.T) {
	host, ctx := target.Default().Host(), target.Context(t.Context())
	var stored error
	for what, err := range map[string]error{
		"Context in Exit":           host.Exit(ctx),
		"two contexts":              host.Enter(ctx, ctx),
		"StoreError without NoWait": host.Enter(target.StoreError(&stored)),
		"StoreError(nil)":           host.Enter(target.NoWait(new(target.Group)), target.StoreError(nil)),
	} {
		if !errors.Is(err, target.ErrInvalid) {
			t.Errorf("%s: got %v, want ErrInvalid", what, err)
		}
	}
}
