package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/quiver/quiver/internal/rpc"
)

// ServeStdio serves the client that started this process.
func ServeStdio(ctx context.Context, handler Handler) error {
	if term.IsTerminal(unix.Stdin) {
		fmt.Fprintln(os.Stderr, "quiver: waiting for JSON-RPC on stdin (Ctrl-D ends). An agent starts this command; from a shell, use `quiver call`.")
	}
	in, restoreIn := polled(os.Stdin)
	defer restoreIn()
	out, restoreOut := polled(os.Stdout)
	defer restoreOut()
	return ServeStream(ctx, handler, in, out)
}

// polled puts a pipe or socket on the runtime's poller. A blocking read would
// hold a thread, and each message would then wait for another one to wake.
func polled(f *os.File) (stream io.ReadWriter, restore func()) {
	info, err := f.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return f, func() {}
	}
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		return f, func() {}
	}
	polled := os.NewFile(uintptr(fd), f.Name())
	return rpc.Pipe(polled), func() {
		_ = unix.SetNonblock(fd, false)
		runtime.KeepAlive(polled)
	}
}
