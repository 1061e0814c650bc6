package heap

import (
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"
)

// hugeBytes is how much of the heap gets huge pages. It is enough for a fleet of some 20,000 hosts.
// A larger heap keeps small pages for the rest, so that it can give memory back in small pieces.
const hugeBytes = 256 << 20

// advised makes a second call do nothing, since its block would have to be cleared, and so be touched.
var advised sync.Once

// UseHugePages asks the kernel to back the heap with huge pages. A decision follows pointers all over
// the fleet, and with small pages much of its time goes into translating addresses. Call it early.
//
// The advice is for a range of addresses. So it is given for a block that is never touched, and that is
// then freed, which leaves its addresses to the allocations that follow.
func UseHugePages() {
	advised.Do(func() {
		_ = unix.Madvise(make([]byte, hugeBytes), unix.MADV_HUGEPAGE) // a kernel without huge pages is only slower
		debug.FreeOSMemory()
	})
}
