package router

import "testing"

func TestTheDirectoryForgetsOnlyWhatAListedCellNoLongerHas(t *testing.T) {
	var d directory
	listed, down := &cell{bit: 1}, &cell{bit: 2}
	gone := instanceKey("gone")
	kept := instanceKey("kept")
	stranded := instanceKey("stranded")
	d.note(gone, listed)
	d.note(kept, listed)
	d.note(stranded, down)

	// An id may be on its way to its cell while that is listed, so it outlasts one listing.
	d.forget(down.bit)
	if !d.mayKnow(listed, gone) {
		t.Error("an id was forgotten at the first listing")
	}
	d.note(kept, listed)
	d.forget(down.bit)
	if d.find(gone) != 0 || d.find(kept) != listed.bit || d.find(stranded) != down.bit || d.size.Load() != 2 {
		t.Errorf("the %d entries are %b, %b and %b", d.size.Load(), d.find(gone), d.find(kept), d.find(stranded))
	}
}
