package workspace

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/quiver/quiver/internal/fault"
)

const (
	agendaEvery = 500 * time.Millisecond
	// maxAtOnce bounds one replica's jobs, and apart from those its deliveries.
	maxAtOnce = 32
)

type item struct {
	Workspace, Kind, ID string
	Due                 int64
}

// Work fires this region's jobs and hooks until stop ends, and then waits for
// those under way, which end with ctx. Any number of replicas may work at once.
func (s *Service) Work(ctx, stop context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	for _, kinds := range []string{`= 'hook_delivery'`, `!= 'hook_delivery'`} {
		working.Go(func() {
			slots := make(chan struct{}, maxAtOnce)
			for healthy := true; stop.Err() == nil; {
				more, err := s.workOnce(ctx, stop, kinds, slots, &working)
				if err != nil && healthy && stop.Err() == nil {
					slog.Error("work through the agenda", "error", err)
				}
				if healthy = err == nil; !more || !healthy {
					select {
					case <-time.After(agendaEvery):
					case <-stop.Done():
					}
				}
			}
		})
	}
}

func (s *Service) workOnce(ctx, stop context.Context, kinds string, slots chan struct{}, working *sync.WaitGroup) (more bool, failure error) {
	var due []item
	err := s.reading(stop).all(&due, `SELECT a.workspace, a.kind, a.id, a.due FROM agenda a JOIN workspaces w ON w.id = a.workspace
		WHERE a.due <= ? AND w.region = ? AND a.kind `+kinds+` ORDER BY a.due LIMIT ?`, time.Now().UnixMilli(), s.Region, maxAtOnce)
	for _, it := range due {
		select {
		case slots <- struct{}{}:
		case <-stop.Done():
			return false, nil
		}
		var task func() error
		err := survive(func() (err error) { task, err = s.claim(ctx, it); return err })
		if err != nil {
			failure = err
		}
		working.Go(func() {
			defer func() { <-slots }()
			if task == nil || err != nil {
				return
			} else if err := survive(task); fault.CodeOf(err) == fault.Internal {
				slog.Error("record an outcome", "kind", it.Kind, "id", it.ID, "error", err)
			}
		})
	}
	if err != nil {
		return false, err
	}
	return len(due) == maxAtOnce, failure
}

// survive keeps one item's panic from ending every workspace's server.
func survive(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// claim moves an item on, and returns what is then to be done. Of the replicas that saw it due, one finds it still so.
func (s *Service) claim(ctx context.Context, it item) (task func() error, err error) {
	c := s.newCall(ctx, &Principal{Workspace: it.Workspace, Region: s.Region, Role: Editor})
	err = c.write(func() error {
		if still, err := c.one(new(string), `SELECT id FROM agenda WHERE workspace = ? AND kind = ? AND id = ? AND due = ?`, it.Workspace, it.Kind, it.ID, it.Due); !still {
			return err
		}
		switch it.Kind {
		case "scheduled_job":
			task, err = c.claimSlot(it)
		case "hook_delivery":
			task, err = c.claimDelivery(it.ID)
		default:
			err = c.abandon(kindNamed(it.Kind), it.ID)
		}
		return err
	})
	return task, err
}

// claimSlot plans the next slot from now, so all that were missed give one run.
func (c *call) claimSlot(it item) (func() error, error) {
	r, j, err := load[job](c, it.Kind, it.ID)
	if err != nil {
		return nil, err
	} else if err := j.schedule(c, r, nil); err != nil || it.Due == 0 {
		return nil, err
	}
	finish, err := c.startJob(r, j, timestamp(it.Due))
	return func() error {
		_, err := finish()
		return err
	}, err
}
