package state

// Judge returns what the fold would make of a decision now, were its request
// new. It leaves the map as it was.
func (m *HostStateMap) Judge(d *Decision) Outcome {
	if d.Claim == nil {
		return Outcome{Status: Refused}
	}
	defer m.rollBack(len(m.undo))
	return m.placeAndDescribe(d)
}
