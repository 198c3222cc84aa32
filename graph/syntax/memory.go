package syntax

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void release(void) { malloc_trim(0); }
#else
static void release(void) {}
#endif
*/
import "C"

// ReleaseMemory returns to the system what the C library keeps of the trees that have been freed.
func ReleaseMemory() { C.release() }
