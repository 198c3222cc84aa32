// Package batch owns the queue that keeps a log's writes off the path of a call.
package batch

import (
	"sync"
	"time"
)

// maxQueued bounds memory while writes are stuck. Later items are dropped.
const maxQueued = 100_000

// Queue hands its items to Write, in order and one batch at a time.
type Queue[T any] struct {
	// Delay is how long an item waits for others. A kill -9 loses at most this much.
	Delay time.Duration
	Write func([]T)

	writing sync.Mutex
	mu      sync.Mutex
	queued  []T
}

// Add never waits for a write.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued) == 0 {
		time.AfterFunc(q.Delay, q.Flush)
	}
	if len(q.queued) < maxQueued {
		q.queued = append(q.queued, item)
	}
}

// Flush returns when all that was added before it is written.
func (q *Queue[T]) Flush() {
	q.writing.Lock()
	defer q.writing.Unlock()
	q.mu.Lock()
	items := q.queued
	q.queued = nil
	q.mu.Unlock()
	if len(items) > 0 {
		q.Write(items)
	}
}
