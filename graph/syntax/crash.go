package syntax

// #include <stdlib.h>
// #include "crash.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

var (
	crashFolder atomic.Pointer[string]
	watching    sync.Once
	errCrashed  = errors.New("it crashed the parser before")
)

// RememberCrashesIn names a folder, whose parent exists by the first parse, for the whole process.
//
// Go cannot recover from a crash in C. A signal handler therefore leaves a mark there for the source that
// the crashing thread was parsing, and later processes skip it. A kill marks nothing, nor do other threads.
func RememberCrashesIn(folder string) { crashFolder.Store(&folder) }

// unlessItCrashed calls parse, unless that ended an earlier process on the same source.
func unlessItCrashed(source []byte, parse func() error) error {
	folder := crashFolder.Load()
	if folder == nil {
		return parse()
	}
	file := filepath.Join(*folder, fmt.Sprintf("%016x", xxhash.Sum64(source)))
	if _, err := os.Stat(file); err == nil {
		return errCrashed
	}
	watching.Do(func() { C.watch_crashes() })
	mark := (*C.crash_mark)(C.calloc(1, C.sizeof_crash_mark))
	mark.folder, mark.file = C.CString(*folder), C.CString(file)
	runtime.LockOSThread()
	C.set_crash_mark(mark)
	defer func() {
		C.set_crash_mark(nil)
		runtime.UnlockOSThread()
		C.free(unsafe.Pointer(mark.folder))
		C.free(unsafe.Pointer(mark.file))
		C.free(unsafe.Pointer(mark))
	}()
	return parse()
}
