package messages

import (
	"encoding/binary"
	"strings"
)

// CanonicalID is equal for two ids of the same instance. Tools differ in whether they write a
// UUID in capitals, so a UUID is turned to lower case. Any other id is returned as it is.
func CanonicalID(id string) string {
	if len(id) != uuidLength || !mayHaveCapitals(id) || !isUUID(id) {
		return id
	}
	return strings.ToLower(id)
}

const uuidLength = 36

// mayHaveCapitals runs at every look-up of an instance, so it reads eight bytes at a time.
// Of the characters of a UUID, only the capitals lack the bit 0x20.
func mayHaveCapitals(id string) bool {
	const lowerBits = 0x2020202020202020
	common := uint64(lowerBits)
	for _, at := range [...]int{0, 8, 16, 24, uuidLength - 8} {
		common &= binary.LittleEndian.Uint64([]byte(id[at : at+8]))
	}
	return common != lowerBits
}

func isUUID(id string) bool {
	for i := range len(id) {
		allowed := "0123456789abcdefABCDEF"
		if i == 8 || i == 13 || i == 18 || i == 23 {
			allowed = "-"
		}
		if strings.IndexByte(allowed, id[i]) < 0 {
			return false
		}
	}
	return true
}
